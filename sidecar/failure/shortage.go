package failure

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"forkguard/plugin"
)

// SpawnFailed is the verdict on a task for which no worker could be had.
func SpawnFailed(why Shortage) *plugin.Verdict {
	return proven(KindSpawnFailed, 0, "no worker could be started, because "+why.Cause, why.Remedy)
}

// Shortage says why workers cannot be started.
type Shortage struct{ Cause, Remedy string }

// ForkRefused explains the error of a fork, or of making a worker's socket.
func ForkRefused(errno syscall.Errno) Shortage {
	cause := fmt.Sprintf("the system refused (%s: %s)", unix.ErrnoName(errno), errno)
	switch errno { //nolint:exhaustive // the rest get the general advice
	case syscall.EAGAIN:
		return Shortage{cause, moreProcesses}
	case syscall.ENOMEM:
		return Shortage{cause, "Lower forks or add memory."}
	case syscall.EMFILE, syscall.ENFILE:
		return Shortage{cause, moreFiles}
	}
	return Shortage{cause, "Check the limits that the run is under (ulimit -a)."}
}

const (
	moreFiles     = "Raise the limit on open files (ulimit -n), or lower forks."
	moreProcesses = "Raise the limit on processes (ulimit -u, or the cgroup's pids.max), or lower forks."
)

// FewProcesses explains a pool that a limit on processes keeps below forks.
func FewProcesses(capacity, forks int) Shortage {
	return Shortage{fmt.Sprintf("the limit on processes has room for only %d of %d forks and their commands", capacity, forks), moreProcesses}
}

// FewDescriptors explains a pool that the controller's descriptors keep below forks.
func FewDescriptors(capacity, forks int) Shortage {
	return Shortage{fmt.Sprintf("the controller has descriptors for only %d of %d forks", capacity, forks), moreFiles}
}

// Stillborn explains a worker that ended before it reached the controller.
func Stillborn(status *syscall.WaitStatus) Shortage {
	return Shortage{
		"a new worker " + Ending(status) + " before it reached the controller",
		"Check the limits that the run is under (ulimit -a) and the system's log, or set FORKGUARD_MODE=watch.",
	}
}
