package breadcrumbs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

const (
	fetchLimit = 400 * time.Millisecond
	fetchPoll  = 20 * time.Millisecond
	endOfDump  = "#stacks\n"
)

// FetchStacks has a guarded process write its Python stacks, and waits at most 0.4 s for them.
// The signal interrupts a system call, so ask only for a finding or on a user's request.
//
// Reading the frames of a running thread can crash Python. So SIGURG only asks the interpreter, which
// answers between two instructions; while it does not, each resting thread is made to write its own.
func FetchStacks(dir string, id procs.ID) (pystack.Stacks, error) {
	path := Path(dir, id.PID)
	before, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("pid %d keeps no breadcrumbs: %w", id.PID, err)
	}
	if err := send(id, syscall.SIGURG); err != nil {
		return nil, fmt.Errorf("pid %d cannot write its stacks: %w", id.PID, err)
	}
	limit := time.Now().Add(fetchLimit)
	resting := restingThreads{id: id, path: path, limit: limit, stacks: map[int]pystack.Stacks{}}
	for complete := false; !complete && time.Now().Before(limit); {
		threads := procs.Schedules(id.PID)
		time.Sleep(fetchPoll)
		text, err := readFrom(path, before.Size())
		if err != nil {
			return nil, fmt.Errorf("reading the stacks of pid %d: %w", id.PID, err)
		}
		if dump, _, ended := strings.Cut(text, endOfDump); ended {
			return parseAnswer(dump), nil
		}
		complete = resting.ask(threads)
	}
	if stacks := resting.gathered(); stacks != nil {
		return stacks, nil
	}
	return nil, fmt.Errorf("pid %d did not write its stacks within %v", id.PID, fetchLimit)
}

// parseAnswer leaves out the handler's own frame, and what threads wrote of themselves meanwhile, which has no name.
func parseAnswer(dump string) pystack.Stacks {
	stacks := slices.DeleteFunc(pystack.Parse(dump), func(s pystack.Stack) bool { return s.Thread == "" })
	for i := range stacks {
		stacks[i].Frames = slices.DeleteFunc(stacks[i].Frames, func(f pystack.Frame) bool { return f.Function == "_write_stacks" })
	}
	return stacks
}

func send(id procs.ID, signal syscall.Signal) error {
	// Where there are pidfds this pins the process, so the identity checked below is the one signalled.
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes the pidfd
	if err := canAnswer(id, signal); err != nil {
		return err
	}
	return process.Signal(signal)
}

func canAnswer(id procs.ID, signal syscall.Signal) error {
	status, err := id.Status()
	switch {
	case err != nil:
		return err
	case status.State == procs.Stopped || status.State == procs.Zombie:
		return fmt.Errorf("its state is %s", status.State)
	case status.Traced:
		return errors.New("a debugger is attached")
	case !status.Caught.Has(signal):
		return errors.New("it does not catch the signal")
	}
	return nil
}
