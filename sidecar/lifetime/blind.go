package lifetime

import (
	"errors"
	"syscall"

	"forkguard/sidecar/procs"
)

func openBlind(pid int) (*Process, error) {
	p := newProcess(procs.ID{PID: pid})
	if p.events = openEvents(pid); p.events != nil {
		return p, nil
	}
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return nil, procs.ErrGone
	}
	return nil, procs.ErrBlind
}

// Status reads the process's status now.
func (p *Process) Status() (procs.Status, error) {
	if procs.Blind() {
		return procs.Status{}, procs.ErrBlind
	}
	return p.ID.Status()
}
