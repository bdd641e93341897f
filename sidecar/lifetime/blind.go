package lifetime

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"forkguard/sidecar/procs"
)

// ErrBlind says why no process can be looked at.
var ErrBlind = errors.New("/proc is not mounted, or belongs to another PID namespace")

// Blind reports whether /proc would tell of the wrong processes, or of none, as
// after `unshare --pid` without `--mount-proc`. Exit events and signals still work.
var Blind = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return runtime.GOOS == "linux" && self != strconv.Itoa(os.Getpid())
})

func openBlind(pid int) (*Process, error) {
	p := newProcess(procs.ID{PID: pid})
	if p.events = openEvents(pid); p.events != nil {
		return p, nil
	}
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return nil, procs.ErrGone
	}
	return nil, ErrBlind
}

// Status reads the process's status now.
func (p *Process) Status() (procs.Status, error) {
	if Blind() {
		return procs.Status{}, ErrBlind
	}
	return p.ID.Status()
}
