package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/launch"
)

func init() {
	command := &cobra.Command{
		Use:   "run [--] COMMAND [ARGUMENT...]",
		Short: "Guard one command, with no file edited",
		Long: `Run a command, and guard every Ansible controller that starts below it.

Your configuration, callbacks and paths stay as they are. The command takes this
process's place, so it gets signals directly and its exit status is the run's.
If it ends without any controller having been guarded, forkguard says so.
A command that cannot be found gives status 127, and one that cannot be run 126.`,
		Example: `  forkguard run -- ansible-playbook -i inventory site.yml
  forkguard run -- ansible all -m ping
  FORKGUARD_DEADLINE=600 forkguard run -- ./deploy.sh`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a command, as in `forkguard run -- ansible-playbook site.yml`")
			}
			err := launch.Exec(args)
			if refused, ok := errors.AsType[*launch.CommandError](err); ok {
				fmt.Fprintln(os.Stderr, "forkguard:", err)
				return exitStatus(refused.Status())
			}
			return err
		},
	}
	command.Flags().SetInterspersed(false)
	root.AddCommand(command, &cobra.Command{
		Use:    launch.GuardCheckCommand + " PID MARK",
		Short:  "Say if a command ends with nothing guarded; run starts this",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			unguarded, err := launch.CheckGuarded(args[0], args[1])
			if unguarded {
				fmt.Fprintln(os.Stderr, "forkguard: the command ended, and no Ansible run below it was guarded. If it ran one, "+
					"something kept PYTHONPATH from it (sudo, a container, python -E); use `forkguard enable` instead.")
			}
			return err
		},
	})
}
