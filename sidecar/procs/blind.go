package procs

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
)

// ErrBlind says why no process can be looked at.
var ErrBlind = errors.New("/proc is not mounted, or belongs to another PID namespace")

// Blind reports whether /proc would tell of the wrong processes, or of none, as
// after `unshare --pid` without `--mount-proc`. Exit events and signals still work.
var Blind = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return runtime.GOOS == "linux" && self != strconv.Itoa(os.Getpid())
})
