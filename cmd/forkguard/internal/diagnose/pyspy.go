package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

const spyLimit = 5 * time.Second

// spy reads a process's memory without stopping it. Of its variables only the host's name is kept.
func spy(ctx context.Context, program string, pid int, options ...string) (stacks pystack.Stacks, host string, err error) {
	ctx, cancel := context.WithTimeout(ctx, spyLimit)
	defer cancel()
	arguments := append([]string{"dump", "--nonblocking", "--json", "--full-filenames", "--pid", strconv.Itoa(pid)}, options...)
	output, err := exec.CommandContext(ctx, program, arguments...).Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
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

func parseSpy(output []byte) (stacks pystack.Stacks, host string, err error) {
	var threads []spiedThread // newest first, as faulthandler has them
	if err := json.Unmarshal(output, &threads); err != nil {
		return nil, "", fmt.Errorf("its output is not the expected JSON: %w", err)
	}
	for _, thread := range threads {
		stack := pystack.Stack{Thread: thread.Name}
		for _, frame := range thread.Frames {
			function := frame.Name[strings.LastIndex(frame.Name, ".")+1:] // from Python 3.11 it comes with its class
			stack.Frames = append(stack.Frames, pystack.Frame{File: frame.Filename, Line: frame.Line, Function: function})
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
