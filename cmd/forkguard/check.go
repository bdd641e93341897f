package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/ansiblecfg"
	"forkguard/cmd/forkguard/internal/install"
	"forkguard/sidecar/procs"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "check",
		Short: "Prove that playbooks run from here are guarded",
		Long: `Run one local ping task with the ansible-playbook on PATH and your own configuration,
and say whether it was guarded and in which mode. For each problem, name the fix.
Your inventory is not read and no host is contacted, but your callbacks see the task.

Exit status: 0 guarded, 1 not guarded, 2 could not check.`,
		Example: `  forkguard check
  ANSIBLE_CONFIG=ci.cfg forkguard check && ansible-playbook site.yml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			shim, err := install.Find()
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			checkup, err := ansiblecfg.Check(ctx, shim)
			if err = cmp.Or(context.Cause(ctx), err); err != nil {
				return err
			}
			printCheckup(checkup)
			if len(checkup.Problems) > 0 {
				return exitStatus(1)
			}
			return nil
		},
	})
}

func printCheckup(c *ansiblecfg.Checkup) {
	say := func(label, format string, values ...any) {
		fmt.Printf("%-9s%s\n", label, procs.Printable(fmt.Sprintf(format, values...)))
	}
	say("Ansible", "%s on Python %s, %s", c.Ansible.Version, c.Ansible.Python, c.Ansible.Playbook)
	say("Config", "%s", cmp.Or(c.Config, "no file"))
	switch {
	case len(c.Problems) > 0:
		say("Guarded", "no")
	case c.Proof.Watched:
		say("Guarded", "yes, in %s mode: a test task ran in a forked worker (pid %d)", c.Mode, c.Proof.PID)
		if c.Proof.ForkedFor != "" {
			say("Forked", "1 task of 1: %s", c.Proof.ForkedFor)
		}
	default:
		say("Guarded", "yes, in %s mode: a test task ran in a spawned worker (pid %d)", c.Mode, c.Proof.PID)
	}
	for _, problem := range c.Problems {
		say("Problem", "%s", problem.What)
		say("  Fix", "%s", problem.Fix)
	}
	for _, note := range c.Notes {
		say("Note", "%s", note)
	}
}
