package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/demo"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "demo",
		Short: "Show two faults on stock Ansible and guarded",
		Long: `Run two small playbooks, each on stock Ansible and then guarded. In one a worker
is killed; in the other a lock is held at the fork.

It uses the ansible-playbook on PATH with three local hosts in a temporary
directory, ignores your Ansible configuration, and takes about 15 seconds.`,
		Example: "  forkguard demo",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			err := showDemo(ctx)
			if errors.Is(err, context.Canceled) {
				return exitStatus(130)
			}
			return err
		},
	})
}

func showDemo(ctx context.Context) error {
	stage, err := demo.Set()
	if err != nil {
		return err
	}
	defer stage.Strike()

	var summary strings.Builder
	for _, scene := range demo.Scenes {
		fmt.Printf("== %s ==\n%s\n\n", scene.Title, scene.Story)
		fmt.Fprintf(&summary, "%s\n", scene.Title)
		for _, side := range []string{"stock", "guarded"} {
			fmt.Printf("Ansible, %s:\n", side)
			outcome, err := stage.Play(ctx, scene, side == "guarded", func(line string) {
				if line = strings.TrimRight(line, "* "); line != "" {
					fmt.Println("  |", line)
				}
			})
			if err != nil {
				return err
			}
			fmt.Printf("  => %s\n\n", outcome)
			fmt.Fprintf(&summary, "  %-8s %s\n", side+":", outcome)
		}
	}
	fmt.Printf("== Summary ==\n%s\nGuard your own runs with `forkguard run -- COMMAND`, or for good with `forkguard enable`.\n", &summary)
	return nil
}
