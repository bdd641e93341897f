package supervisor

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

// death is what is known of a worker that ended before its result arrived.
type death struct {
	PID           int
	Age           time.Duration       // of its task
	Status        *syscall.WaitStatus // nil if nobody could tell
	LivedOn       bool                // only its socket ended, so the sidecar killed it
	ExceptionType string
	Stack         string
	OutOfMemory   bool // the cgroup's count of such kills has just risen
}

// deathVerdict is the verdict on a death.
func deathVerdict(d death) *plugin.Verdict {
	ending := howItEnded(d.Status)
	if d.LivedOn {
		ending, d.Status = "dropped its connection to the controller", nil
	}
	cause := fmt.Sprintf("the worker (pid %d) %s %s into the task", d.PID, ending, shortDuration(d.Age))
	if d.ExceptionType != "" {
		cause += ", after an uncaught " + procs.Printable(d.ExceptionType)
	}
	v := provenVerdict(kindWorkerDied, d.PID, cause, "")
	v.Stack = d.Stack

	var signal syscall.Signal
	switch {
	case d.Status == nil:
	case d.Status.Signaled():
		signal = d.Status.Signal()
		v.Signal = signalName(signal)
	default:
		v.ExitStatus = new(int32(d.Status.ExitStatus()))
	}

	switch {
	case d.ExceptionType != "":
		v.Remedy = "Make the task's plugin return a failure or raise AnsibleError, and never exit."
	case d.LivedOn:
		v.Remedy = "A plugin probably closed descriptors that it did not open, or called exec."
	case d.OutOfMemory && (signal == syscall.SIGKILL || d.Status == nil):
		v.Msg = kindWorkerDied + ": " + cause + ", as memory ran out."
		v.Evidence = []string{"The controller's cgroup recorded an out-of-memory kill at that moment."}
		v.Remedy = "Lower forks or add memory."
	case d.Stack != "" || isCrash(signal):
		v.Remedy = "Native code crashed in the worker. Upgrade or report the library that the task's plugin was calling."
	case signal == syscall.SIGXCPU || signal == syscall.SIGXFSZ:
		v.Remedy = "The worker passed a resource limit. Raise it (ulimit -a)."
	case signal != 0:
		v.Remedy = "Find what sent the signal: a person, a plugin, a supervisor, or the kernel when short of memory (see dmesg)."
	case d.Status != nil:
		v.Remedy = "A plugin or one of its libraries ended the process. Make it return a result or raise AnsibleError."
	default:
		v.Remedy = "Its exit status was lost. The system's log (dmesg) may say what ended it."
	}
	return v
}

// howItEnded says how a process ended, to follow its name.
func howItEnded(status *syscall.WaitStatus) string {
	switch {
	case status == nil:
		return "ended"
	case status.Signaled():
		return "was killed by " + signalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

func signalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(signal))
}

func isCrash(signal syscall.Signal) bool {
	return signal == syscall.SIGSEGV || signal == syscall.SIGBUS || signal == syscall.SIGABRT ||
		signal == syscall.SIGILL || signal == syscall.SIGFPE
}

// orphanedVerdict is the verdict on a task whose sidecar condemned it and was then replaced.
func orphanedVerdict(pid int) *plugin.Verdict {
	return provenVerdict(kindWorkerDied, pid,
		fmt.Sprintf("the worker (pid %d) was ended on the order of a sidecar that was lost before it gave the reason", pid),
		"Run the task again to learn the reason.")
}
