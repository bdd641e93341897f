package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"forkguard/cmd/forkguard/internal/view"
	"forkguard/plugin"
)

func init() {
	var asJSON bool
	command := &cobra.Command{
		Use:   "top [PID]",
		Short: "Watch a guarded run: which host is slow, and what it waits on",
		Long: `Show a guarded run live: its progress, and each task in flight with its host, time,
CPU, memory and what it waits on, slowest first. PID is the Ansible process, and
is needed only when several runs are alive.

Keys: up and down choose a task, s shows its Python stacks, c the controller's,
f fails it after asking, q quits. When not on a terminal, top prints one table.`,
		Example: `  forkguard top
  forkguard top 4100 | cat
  forkguard top --json | jq -r '.tasks[] | select(.elapsed > 600) | .host'`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return completeRunPID()
		},
		RunE: func(command *cobra.Command, args []string) error { return showTop(command.Context(), args, asJSON) },
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the run's state once, as JSON")
	root.AddCommand(command)
}

func showTop(ctx context.Context, args []string, asJSON bool) error {
	run, err := dialLiveRun(ctx, args)
	if err != nil {
		return err
	}
	defer func() { _ = run.Close() }()
	ctx, cancel := context.WithTimeout(ctx, view.AnswerWithin)
	defer cancel()
	status, err := run.Status(ctx, &plugin.StatusRequest{})
	if err != nil {
		return run.explain(err)
	}
	if asJSON {
		return printStatusJSON(status)
	}
	if !term.IsTerminal(os.Stdout.Fd()) || !term.IsTerminal(os.Stdin.Fd()) || os.Getenv("TERM") == "dumb" {
		_, err := fmt.Print(view.Status(status))
		return err
	}
	ended, err := view.Top(run, status, run.alive)
	if ended {
		fmt.Printf("The run has ended; `forkguard report %d` summarises it.\n", run.ControllerPID)
	}
	return err
}

// printStatusJSON shows zero values too, and memory as a number, which protojson would quote.
func printStatusJSON(status *plugin.RunStatus) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(status)
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	for i, task := range fields["tasks"].([]any) {
		task.(map[string]any)["memory_bytes"] = status.GetTasks()[i].GetMemoryBytes()
	}
	return printIndented(fields)
}
