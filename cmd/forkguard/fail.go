package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/live"
	"forkguard/cmd/forkguard/internal/view"
	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

func init() {
	var kill bool
	command := &cobra.Command{
		Use:   "fail HOST... [PID]",
		Short: "Fail some hosts' current tasks, and let the run go on",
		Long: `Fail the task that each HOST is running in a guarded run. It is an ordinary failure:
rescue, ignore_errors and the recap treat it like any other, and the other hosts
go on. The task's local command is ended; one on the target runs on, unless you add --kill.

HOST is the inventory name, as "forkguard top" shows it, or a glob. A number after
the hosts is the PID of the Ansible process, which is needed only when several runs are alive.`,
		Example: `  forkguard fail db2
  forkguard fail db2 'web*' 4100
  forkguard fail --kill db2`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("fail takes at least one host, as in: forkguard fail db2")
			}
			return nil
		},
		ValidArgsFunction: completeFail,
		RunE:              func(command *cobra.Command, args []string) error { return failHosts(command.Context(), args, kill) },
	}
	command.Flags().BoolVar(&kill, "kill", false, "also end the task's command on the target")
	root.AddCommand(command)
}

func failHosts(ctx context.Context, args []string, kill bool) error {
	patterns, pid := args, []string(nil)
	if last := len(args) - 1; last > 0 && args[last] != "" && strings.Trim(args[last], "0123456789") == "" {
		patterns, pid = args[:last], args[last:]
	}
	run, err := dialLiveRun(ctx, pid)
	if err != nil {
		return err
	}
	defer func() { _ = run.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 2*view.AnswerWithin)
	defer cancel()
	hosts, err := expandHosts(ctx, run, patterns)
	if err != nil {
		return err
	}

	replies, problems := make([]*plugin.FailReply, len(hosts)), make([]error, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() { replies[i], problems[i] = run.Fail(ctx, &plugin.FailRequest{Host: host, Kill: kill}) })
	}
	asking.Wait()
	for i, host := range hosts {
		if problems[i] != nil {
			problems[i] = run.explain(problems[i])
			continue
		}
		fmt.Println(view.Failed(host, replies[i]))
		if replies[i].GetNotKilled() != "" {
			problems[i] = fmt.Errorf("the command of %s may still be running", procs.Printable(host))
		}
	}
	return errors.Join(problems...)
}

// expandHosts replaces each glob by the hosts with a task in flight that it matches. A host's own name is never a glob.
func expandHosts(ctx context.Context, run *liveRun, patterns []string) ([]string, error) {
	isGlob := func(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }
	var busy, hosts []string
	if slices.ContainsFunc(patterns, isGlob) {
		status, err := run.Status(ctx, &plugin.StatusRequest{})
		if err != nil {
			return nil, run.explain(err)
		}
		for _, task := range status.GetTasks() {
			busy = append(busy, task.GetHost())
		}
	}
	for _, pattern := range patterns {
		if !isGlob(pattern) || slices.Contains(busy, pattern) {
			hosts = append(hosts, pattern)
			continue
		}
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q is not a valid glob; nothing was failed", pattern)
		}
		matching := slices.DeleteFunc(slices.Clone(busy), func(host string) bool { matches, _ := path.Match(pattern, host); return !matches })
		if len(matching) == 0 {
			return nil, fmt.Errorf("no host with a task in flight matches %q; nothing was failed", pattern)
		}
		hosts = append(hosts, matching...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

func completeFail(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var words []cobra.Completion
	if len(args) > 0 {
		words, _ = completeRunPID()
	}
	runs, _ := live.Runs()
	for _, status := range statuses(command.Context(), runs) {
		for _, task := range status.GetTasks() {
			if host := procs.Printable(task.GetHost()); !slices.Contains(args, host) {
				words = append(words, cobra.CompletionWithDesc(host, procs.Printable(task.GetName())))
			}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
