package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/ansiblecfg"
)

func init() {
	var edit configEdit
	command := &cobra.Command{
		Use:   "disable",
		Short: "Undo what enable did to ansible.cfg",
		Long: `Take forkguard out of the ansible.cfg that Ansible uses from this directory. The file
becomes what it was before "forkguard enable", byte for byte, apart from your own
edits since. A file that enable created is removed if it holds nothing else.`,
		Example: `  forkguard disable
  forkguard disable --dry-run --config ~/.ansible.cfg`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			change, err := ansiblecfg.Disable(edit.config)
			if err != nil {
				return err
			}
			done, needless := fmt.Sprintf("Disabled in %s.", change.Path), fmt.Sprintf("Not enabled in %s.", change.Path)
			if change.Deletes {
				done = fmt.Sprintf("Removed %s, which enable had created.", change.Path)
			}
			if change.Creates {
				needless = "Not enabled: Ansible uses no configuration file here."
			}
			return edit.make(change, done, needless)
		},
	}
	edit.addFlags(command)
	root.AddCommand(command)
}
