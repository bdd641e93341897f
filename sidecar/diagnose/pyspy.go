package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	spyLimit = 5 * time.Second
	// maxSpied bounds the workers whose stacks are read. Those with a finding come first.
	maxSpied = 8
)

// addStacks returns remarks on what it could not do. The controller's ruling is the first.
func addStacks(ctx context.Context, rulings []verdict.Ruling) []string {
	program, err := exec.LookPath("py-spy")
	if err != nil {
		return []string{"Install py-spy to see Python stacks, and with them the plugin at fault."}
	}
	workers := make([]*verdict.Ruling, len(rulings)-1)
	for i := range workers {
		workers[i] = &rulings[i+1]
	}
	grave := func(r *verdict.Ruling) bool { return r.Kind != verdict.Waiting }
	workers = slices.Concat(
		slices.DeleteFunc(slices.Clone(workers), func(r *verdict.Ruling) bool { return !grave(r) }),
		slices.DeleteFunc(slices.Clone(workers), grave))
	workers = workers[:min(len(workers), maxSpied)]

	failures := make([]error, len(workers)+1)
	var group sync.WaitGroup
	group.Go(func() { failures[0] = spyOnController(ctx, program, &rulings[0]) })
	for i, ruling := range workers {
		group.Go(func() {
			var stacks notes.Stacks
			// Each l shows 128 more characters of a variable, and the host's name is some way into the task's.
			stacks, ruling.Host, failures[i+1] = spy(ctx, program, ruling.PID, "-"+strings.Repeat("l", 200))
			*ruling = ruling.WithStacks(stacks)
		})
	}
	group.Wait()
	if at := slices.IndexFunc(failures, func(err error) bool { return err != nil }); at >= 0 {
		return []string{fmt.Sprintf("py-spy gave no stacks: %v.", failures[at])}
	}
	return nil
}

// spyOnController lets stacks make a finding only if they stay the same: a healthy controller is often in a callback.
func spyOnController(ctx context.Context, program string, ruling *verdict.Ruling) error {
	stacks, _, err := spy(ctx, program, ruling.PID)
	if err != nil {
		return err
	}
	informed := ruling.WithStacks(stacks)
	if ruling.Kind == verdict.Waiting && informed.Kind != verdict.Waiting {
		time.Sleep(gap)
		again, _, err := spy(ctx, program, ruling.PID)
		if err != nil || ruling.WithStacks(again).Cause != informed.Cause {
			return err
		}
	}
	*ruling = informed
	return nil
}

// spy reads a process's memory without stopping it. Of its variables only the host's name is kept.
func spy(ctx context.Context, program string, pid int, options ...string) (stacks notes.Stacks, host string, err error) {
	ctx, cancel := context.WithTimeout(ctx, spyLimit)
	defer cancel()
	arguments := append([]string{"dump", "--nonblocking", "--json", "--full-filenames", "--pid", strconv.Itoa(pid)}, options...)
	output, err := exec.CommandContext(ctx, program, arguments...).Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		if first, _, _ := strings.Cut(string(exit.Stderr), "\n"); first != "" {
			err = errors.New(procs.Printable(strings.TrimSuffix(first, ".")))
		}
	}
	if err != nil {
		return nil, "", err
	}
	return parseSpy(output)
}

type spiedThread struct {
	Name   string `json:"thread_name"`
	Frames []struct {
		Name     string
		Filename string
		Line     int
		Locals   []struct{ Name, Repr string }
	}
}

// hostIn reads a variable of the strategy, whose frames a worker keeps from the moment of its fork.
func hostIn(name, value string) string {
	found := name == "host_name"
	if name == "task_vars" {
		_, value, found = strings.Cut(value, `"inventory_hostname": `)
	}
	value, opened := strings.CutPrefix(value, `"`)
	host, _, closed := strings.Cut(value, `"`)
	if !found || !opened || !closed {
		return ""
	}
	return procs.Printable(host)
}

func parseSpy(output []byte) (stacks notes.Stacks, host string, err error) {
	var threads []spiedThread // newest first, as faulthandler has them
	if err := json.Unmarshal(output, &threads); err != nil {
		return nil, "", fmt.Errorf("its output is not the expected JSON: %w", err)
	}
	for _, thread := range threads {
		stack := notes.Stack{Thread: thread.Name}
		for _, frame := range thread.Frames {
			function := frame.Name[strings.LastIndex(frame.Name, ".")+1:] // from Python 3.11 it comes with its class
			stack.Frames = append(stack.Frames, notes.Frame{File: frame.Filename, Line: frame.Line, Function: function})
			for _, local := range frame.Locals {
				if host == "" && strings.Contains(frame.Filename, "/ansible/plugins/strategy/") {
					host = hostIn(local.Name, local.Repr)
				}
			}
		}
		stacks = append(stacks, stack)
	}
	return stacks, host, nil
}
