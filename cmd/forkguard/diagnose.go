package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/diagnose"
)

func init() {
	var asJSON, asDOT, remote, noStacks bool
	var remoteTimeout float64
	command := &cobra.Command{
		Use:   "diagnose [PID]",
		Short: "Explain why an Ansible run hangs, even one that never had forkguard",
		Long: `Explain what an Ansible run is waiting on. It works on any Ansible and Python, needs
nothing in the run, and changes nothing. PID is the controller, one of its workers or a
wrapper around it; with none, it is this user's only run.

Exit status: 0 if the run is only waiting, 1 for a finding, 2 if it could not look.`,
		Example: `  forkguard diagnose
  forkguard diagnose --remote 4121
  forkguard diagnose --dot 4121 | dot -Tsvg > waits.svg`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			pid := 0
			if len(arguments) > 0 {
				var err error
				if pid, err = strconv.Atoi(arguments[0]); err != nil || pid <= 0 {
					return fmt.Errorf("%q is not a PID", arguments[0])
				}
			}
			if !(remoteTimeout >= 2 && remoteTimeout <= 3600) {
				return errors.New("--remote-timeout must be from 2 to 3600 seconds")
			}
			options := diagnose.Options{Stacks: !noStacks}
			if remote {
				options.RemoteLimit = time.Duration(remoteTimeout * float64(time.Second))
			}
			diagnosis, err := diagnose.Run(command.Context(), pid, options)
			if err != nil {
				return err
			}
			switch out := command.OutOrStdout(); {
			case asJSON:
				err = printIndented(diagnosis)
			case asDOT:
				_, err = fmt.Fprint(out, diagnosis.DOT())
			default:
				_, err = fmt.Fprint(out, diagnosis.Text())
			}
			if err == nil && !diagnosis.Healthy() {
				return exitStatus(1)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print the findings as JSON")
	flags.BoolVar(&asDOT, "dot", false, "print the wait graph for Graphviz")
	flags.BoolVar(&remote, "remote", false, "also look at the targets of ssh tasks, over their own connections")
	flags.Float64Var(&remoteTimeout, "remote-timeout", 6, "`seconds` to wait for a target")
	flags.BoolVar(&noStacks, "no-stacks", false, "do not read Python stacks")
	command.MarkFlagsMutuallyExclusive("json", "dot")
	root.AddCommand(command)
}
