package lifetime

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Dependent is for a child that must not outlive this process, even while it is stopped.
// The kernel goes by the thread that forks, which Go keeps unless it is locked.
func Dependent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// WakeWhenOrphaned has this process continued, should it be stopped when its parent dies.
func WakeWhenOrphaned() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0) }

// AdoptOrphans makes this process the parent of any descendant that loses its own.
// A container's first process may never reap them.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
