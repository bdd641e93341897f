package notes

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"forkguard/sidecar/procs"
)

const (
	fetchLimit = 400 * time.Millisecond
	fetchPoll  = 5 * time.Millisecond
)

// FetchStacks has a guarded process write its Python stacks, and waits at most 0.4 s for them.
// The signal interrupts a system call, so ask only for a finding or on a user's request.
func FetchStacks(dir string, id procs.ID) (Stacks, error) {
	path := Path(dir, id.PID)
	before, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("pid %d keeps no notes: %w", id.PID, err)
	}
	if err := askForStacks(id); err != nil {
		return nil, fmt.Errorf("pid %d cannot write its stacks: %w", id.PID, err)
	}
	// A dump has no end mark: it is over when it has stopped growing.
	var text string
	for limit := time.Now().Add(fetchLimit); time.Now().Before(limit); {
		time.Sleep(fetchPoll)
		last := text
		if text, err = readFrom(path, before.Size()); err != nil {
			return nil, fmt.Errorf("reading the stacks of pid %d: %w", id.PID, err)
		}
		if text == last && strings.HasSuffix(text, "\n") && strings.Contains(text, "  File ") {
			break
		}
	}
	stacks := ParseStacks(text)
	if len(stacks) == 0 {
		return nil, fmt.Errorf("pid %d did not write its stacks within %v", id.PID, fetchLimit)
	}
	return stacks, nil
}

func askForStacks(id procs.ID) error {
	// Where there are pidfds this pins the process, so the identity checked below is the one signalled.
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes the pidfd
	status, err := id.Status()
	switch {
	case err != nil:
		return err
	case status.State == procs.Stopped || status.State == procs.Zombie:
		return fmt.Errorf("its state is %s", status.State)
	case status.Traced:
		return errors.New("a debugger is attached")
	case !status.Caught.Has(syscall.SIGURG):
		return errors.New("it does not catch SIGURG")
	}
	return process.Signal(syscall.SIGURG)
}
