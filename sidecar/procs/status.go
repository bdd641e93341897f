// Package procs reads the machine's processes: who they are, what each thread is
// blocked in, and who holds the other end. It changes nothing and judges nothing.
//
// Other packages leave this machine's /proc to it. It parses with prometheus/procfs, and by hand
// only what that drops. gopsutil.go has what must also work where there is no /proc.
package procs

import (
	"errors"
	"syscall"
	"time"
)

// ErrGone says that no process has the pid any more.
var ErrGone = errors.New("no such process")

// ID names one process for good, although its pid may be used again.
type ID struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in the kernel's own unit; larger is later
}

// State is what the scheduler says of a process or thread.
type State string

// The states.
const (
	Running         State = "running"
	Sleeping        State = "sleeping"
	Uninterruptible State = "uninterruptible"
	Stopped         State = "stopped" // by a signal or by a debugger
	Zombie          State = "zombie"
)

// StateOf reads the letter that Linux gives a state.
func StateOf(letter string) State {
	switch letter {
	case "S", "I":
		return Sleeping
	case "D":
		return Uninterruptible
	case "T", "t":
		return Stopped
	case "Z", "X":
		return Zombie
	}
	return Running
}

// Signals is a set of signals.
type Signals uint64

// SignalSet returns the set of the given signals.
func SignalSet(signals ...syscall.Signal) Signals {
	var set Signals
	for _, signal := range signals {
		set |= 1 << (signal - 1)
	}
	return set
}

// Has reports whether the set holds signal.
func (s Signals) Has(signal syscall.Signal) bool { return s&SignalSet(signal) != 0 }

// Status is what any user may cheaply learn of a process.
type Status struct {
	ID
	Name     string        `json:"name"` // the program, unescaped: see Printable
	State    State         `json:"state"`
	Parent   int           `json:"parent"`
	Group    int           `json:"group"`
	Session  int           `json:"session"`
	Terminal string        `json:"terminal,omitempty"` // the controlling pseudo-terminal
	User     int           `json:"user"`               // effective
	Traced   bool          `json:"traced,omitempty"`
	Ignored  Signals       `json:"ignored,omitempty"`
	Caught   Signals       `json:"caught,omitempty"`
	CPU      time.Duration `json:"cpu"`              // its own and that of the children it has reaped
	Memory   uint64        `json:"memory"`           // resident bytes
	Reaped   uint64        `json:"reaped,omitempty"` // grows whenever it reaps a child
	threads  int
	switches uint64 // of the main thread
}

// Identify returns the identity of the process that has pid now.
func Identify(pid int) (ID, error) {
	entry, err := readEntry(pid)
	return entry.ID, err
}

// Status reads the process's status, or gives ErrGone if its pid has passed to another.
func (id ID) Status() (Status, error) {
	status, err := Read(id.PID)
	if err == nil && status.ID != id {
		return Status{}, ErrGone
	}
	return status, err
}

// Alive reports whether the process exists and is not a zombie.
func (id ID) Alive() bool {
	status, err := id.Status()
	return err == nil && status.State != Zombie
}
