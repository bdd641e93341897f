package lifetime

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthUnit is that of a process's start in /proc: USER_HZ is 100 wherever Go runs.
const birthUnit = 10 * time.Millisecond

// Now reads the clock by which the kernel dates processes, and workers their commands.
// It counts from the boot, so setting the date does not move it.
func Now() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}
