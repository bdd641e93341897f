package lifetime

import "golang.org/x/sys/unix"

// WakeWhenOrphaned has this process continued, should it be stopped when its parent dies.
func WakeWhenOrphaned() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0) }

// AdoptOrphans makes this process the parent of any descendant that loses its own.
// A container's first process may never reap them.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
