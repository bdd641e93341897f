package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/view"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "fail HOST [PID]",
		Short: "Fail one host's current task, and let the run go on",
		Long: `Fail the task that HOST is running in a guarded run. It is an ordinary failure:
rescue, ignore_errors and the recap treat it like any other, and the other hosts
go on. The task's local command is ended; a remote or privileged one may run on.

HOST is the inventory name, as "forkguard top" shows it. PID is the Ansible
process, and is needed only when several runs are alive.`,
		Example: `  forkguard fail db2
  forkguard fail db2 4100`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return fmt.Errorf("fail takes one host and at most one PID, as in: forkguard fail db2")
			}
			return nil
		},
		ValidArgsFunction: completeFail,
		RunE:              failHost,
	})
}

func failHost(command *cobra.Command, args []string) error {
	run, err := dialLiveRun(command.Context(), args[1:])
	if err != nil {
		return err
	}
	defer func() { _ = run.Close() }()
	ctx, cancel := context.WithTimeout(command.Context(), view.AnswerWithin)
	defer cancel()
	reply, err := run.Fail(ctx, &plugin.FailRequest{Host: args[0]})
	if err != nil {
		return run.explain(err)
	}
	_, err = fmt.Println(view.Failed(args[0], reply))
	return err
}

func completeFail(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return completeRunPID()
	}
	runs, _ := plugin.Runs()
	var hosts []cobra.Completion
	for _, status := range statuses(command.Context(), runs) {
		for _, task := range status.GetTasks() {
			hosts = append(hosts, cobra.CompletionWithDesc(procs.Printable(task.GetHost()), procs.Printable(task.GetName())))
		}
	}
	return hosts, cobra.ShellCompDirectiveNoFileComp
}
