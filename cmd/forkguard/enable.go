package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/ansiblecfg"
	"forkguard/cmd/forkguard/internal/install"
	"forkguard/sidecar/procs"
)

func init() {
	var edit configEdit
	command := &cobra.Command{
		Use:   "enable",
		Short: "Guard every playbook, by editing ansible.cfg",
		Long: `Add the forkguard.core.guard callback to the ansible.cfg that Ansible uses from this
directory, with the keys that the ansible-playbook on PATH reads. If that Ansible
cannot find forkguard's collection, add its directory to the collections path too.

Everything else in the file stays as it is, and Ansible checks the result before
it is written. If Ansible uses no file, ./ansible.cfg is created.
"forkguard disable" undoes the edit.`,
		Example: `  forkguard enable
  forkguard enable --dry-run
  sudo forkguard enable --config /etc/ansible/ansible.cfg`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			shim, err := install.Find()
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			change, ansible, err := ansiblecfg.Enable(ctx, edit.config, shim.SitePackages)
			if err = cmp.Or(context.Cause(ctx), err); err != nil {
				return err
			}
			return edit.make(change,
				fmt.Sprintf("Enabled in %s for Ansible %s. `forkguard check` proves it.", change.Path, ansible.Version),
				fmt.Sprintf("Already enabled in %s.", change.Path))
		},
	}
	edit.addFlags(command)
	root.AddCommand(command)
}

// untilInterrupted lets Ctrl-C end Ansible's commands, which have no terminal to hear it from.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// configEdit is the flags and output that enable and disable share.
type configEdit struct {
	config string
	dryRun bool
}

func (e *configEdit) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&e.config, "config", "", "edit `FILE` instead of the one that Ansible uses here")
	command.Flags().BoolVar(&e.dryRun, "dry-run", false, "show the change and write nothing")
	_ = command.MarkFlagFilename("config", "cfg", "ini")
	command.ValidArgsFunction = cobra.NoFileCompletions
}

func (e *configEdit) make(change *ansiblecfg.Change, done, needless string) error {
	for line := range strings.Lines(change.Diff()) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, field := range fields {
			fields[i] = procs.Printable(field)
		}
		fmt.Println(strings.Join(fields, "\t"))
	}
	switch {
	case !change.Needed():
		done = needless
	case e.dryRun:
		done = "Nothing was written (--dry-run)."
	default:
		if err := change.Apply(); err != nil {
			return err
		}
	}
	fmt.Println(procs.Printable(done))
	for _, warning := range change.Warnings {
		fmt.Fprintln(os.Stderr, "forkguard: warning:", procs.Printable(warning))
	}
	return nil
}
