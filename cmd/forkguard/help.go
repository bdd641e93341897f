package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() {
	root.Long = `forkguard runs Ansible's workers safely. A dead worker or a leaked pipe becomes an
ordinary failure of one task, and any other hang is explained.`
	root.Example = `  forkguard enable && forkguard check          guard every playbook run from here
  forkguard run -- ansible-playbook site.yml   guard one command
  forkguard top                                see which host is slow, and why
  forkguard fail db2                           let the others go on
  forkguard report --html run.html             look back at the last run
  forkguard diagnose                           explain a hung run that has no guard`
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
}
