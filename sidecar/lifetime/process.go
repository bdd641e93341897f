// Package lifetime holds on to processes: it learns of their exits by events, and
// signals them without ever reaching a reused pid.
package lifetime

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"forkguard/sidecar/procs"
)

// PollVariable, if set, makes this package work as on a kernel without exit events.
const PollVariable = "FORKGUARD_POLL_EXITS"

const (
	// The standing poll can be slow: a worker's death also shows at once in its
	// socket or its parent's waitpid, and whoever hears of that calls Await.
	standingPoll = 500 * time.Millisecond
	awaitPoll    = 5 * time.Millisecond
	reapPatience = 40 * time.Millisecond
	// startSlack covers the coarseness of the kernel's start times.
	startSlack = 50 * time.Millisecond
)

// Process is one process, never whichever comes to have its pid.
type Process struct {
	procs.ID
	Opened procs.Status // as Open found it

	events *os.File // readable at the exit; nil where the system has no such thing
	exited chan struct{}
	closed chan struct{}
	watch  sync.Once
}

// Open takes hold of the process that has a pid now, or gives procs.ErrGone. The
// caller judges by Opened whether that is the one it meant.
func Open(pid int) (*Process, error) {
	if procs.Blind() {
		return openBlind(pid)
	}
	id, err := procs.Identify(pid)
	if err != nil {
		return nil, err
	}
	return Hold(id)
}

// Hold takes hold of a known process, or gives procs.ErrGone.
func Hold(id procs.ID) (*Process, error) {
	if procs.Blind() {
		return nil, procs.ErrBlind
	}
	p := newProcess(id)
	if os.Getenv(PollVariable) == "" {
		p.events = openEvents(id.PID)
	}
	// If the pid is still this process's now, so is the descriptor.
	var err error
	if p.Opened, err = id.Status(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func newProcess(id procs.ID) *Process {
	return &Process{ID: id, Opened: procs.Status{ID: id}, exited: make(chan struct{}), closed: make(chan struct{})}
}

// StartedBy reports whether the process is known to have existed at a time on Now's clock.
func (p *Process) StartedBy(when time.Duration) bool {
	return !procs.Blind() && time.Duration(p.Start)*birthUnit <= when+startSlack
}

// Over reports whether the process is known to have ended, reaped or not.
func (p *Process) Over() bool {
	if ended := false; control(p.events, func(fd int) { ended = hasEvent(fd) }) {
		return ended
	}
	now, err := p.Status()
	return errors.Is(err, procs.ErrGone) || err == nil && now.State == procs.Zombie
}

// Signal sends a signal. That the process has ended is no error.
func (p *Process) Signal(signal syscall.Signal) error {
	if sent, err := signalThrough(p.events, signal); sent {
		return unlessGone(err)
	}
	_, err := p.Status()
	if err == nil {
		err = syscall.Kill(p.PID, signal)
	}
	return unlessGone(err)
}

func unlessGone(err error) error {
	if errors.Is(err, procs.ErrGone) || errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}

// OnExit calls then, in a goroutine of its own, when the process ends, unless
// Close comes first. Waiting takes no thread.
func (p *Process) OnExit(then func()) {
	go func() {
		select {
		case <-p.exit():
			then()
		case <-p.closed:
		}
	}()
}

// Await reports whether the process has ended by the deadline.
func (p *Process) Await(deadline time.Time) bool {
	for !p.Over() {
		if time.Now().After(deadline) {
			return false
		}
		select {
		case <-p.exit():
			return true
		case <-time.After(awaitPoll):
		}
	}
	return true
}

// ExitStatus returns the status of an ended process that is not our child, where
// the system shows it. It waits a moment for the process's parent to reap it.
func (p *Process) ExitStatus() *syscall.WaitStatus {
	for deadline := time.Now().Add(reapPatience); time.Now().Before(deadline); time.Sleep(awaitPoll) {
		if status := p.ZombieStatus(); status != nil {
			return status
		}
		if status, pending := statusThrough(p.events); !pending {
			return status
		}
	}
	return nil
}

func (p *Process) exit() <-chan struct{} {
	p.watch.Do(func() {
		go func() {
			if awaitEvent(p.events) == nil || p.poll() {
				close(p.exited)
			}
		}()
	})
	return p.exited
}

func (p *Process) poll() (ended bool) {
	for {
		select {
		case <-p.closed:
			return false
		// On shared instants, so that many processes cost one wake-up.
		case <-time.After(time.Until(time.Now().Truncate(standingPoll).Add(standingPoll))):
			if p.Over() {
				return true
			}
		}
	}
}

// Close lets go of the process, once. The other methods stay safe afterwards.
func (p *Process) Close() {
	close(p.closed)
	if p.events != nil {
		_ = p.events.Close()
	}
}
