package supervisor

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"forkguard/plugin"
)

// spawnFailedVerdict is the verdict on a task for which no worker could be had.
func spawnFailedVerdict(why shortage) *plugin.Verdict {
	return provenVerdict(kindSpawnFailed, 0, "no worker could be started, because "+why.Cause, why.Remedy)
}

// shortage says why workers cannot be started.
type shortage struct{ Cause, Remedy string }

// forkShortage explains the error of a fork, or of making a worker's socket.
func forkShortage(errno syscall.Errno) shortage {
	cause := fmt.Sprintf("the system refused (%s: %s)", unix.ErrnoName(errno), errno)
	switch errno { //nolint:exhaustive // the rest get the general advice
	case syscall.EAGAIN:
		return shortage{cause, moreProcesses}
	case syscall.ENOMEM:
		return shortage{cause, "Lower forks or add memory."}
	case syscall.EMFILE, syscall.ENFILE:
		return shortage{cause, moreFiles}
	}
	return shortage{cause, "Check the limits that the run is under (ulimit -a)."}
}

const (
	moreFiles     = "Raise the limit on open files (ulimit -n), or lower forks."
	moreProcesses = "Raise the limit on processes (ulimit -u, or the cgroup's pids.max), or lower forks."
)

// processShortage explains a pool that a limit on processes keeps below forks.
func processShortage(capacity, forks int) shortage {
	return shortage{fmt.Sprintf("the limit on processes has room for only %d of %d forks and their commands", capacity, forks), moreProcesses}
}

// descriptorShortage explains a pool that the controller's descriptors keep below forks.
func descriptorShortage(capacity, forks int) shortage {
	return shortage{fmt.Sprintf("the controller has descriptors for only %d of %d forks", capacity, forks), moreFiles}
}

// stillbornShortage explains a worker that ended before it reached the controller.
func stillbornShortage(status *syscall.WaitStatus) shortage {
	return shortage{
		"a new worker " + howItEnded(status) + " before it reached the controller",
		"Check the limits that the run is under (ulimit -a) and the system's log, or set FORKGUARD_MODE=watch.",
	}
}
