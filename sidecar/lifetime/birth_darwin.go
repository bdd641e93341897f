package lifetime

import "time"

const birthUnit = time.Microsecond

// Now reads the clock by which the kernel dates processes, and workers their commands.
// It is the wall clock, but a process keeps its date when that is set.
func Now() time.Duration { return time.Duration(time.Now().UnixNano()) }
