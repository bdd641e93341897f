package supervisor

import "time"

// How many workers to fork or retire is a pure function of the pool's counts.
//
// Warm workers are the source of forkguard's speed, and more of them than there
// are cores add nothing to a play that the controller holds back. So the pool
// passes that number only for tasks that are seen to wait.

const (
	// poolTick is how often to look at the workers while the pool can grow.
	poolTick = 8 * time.Millisecond
	// churnMemory is how long a worker that could not be reused keeps spares coming.
	churnMemory = 2 * time.Second
	// idleLife is how long a worker beyond the eager number may stay idle.
	idleLife = 5 * time.Second

	// The shim reports a release late, so a younger task may just be over.
	settledAfter = 30 * time.Millisecond
	slowAfter    = 500 * time.Millisecond
	spareWorkers = 2
)

// poolCounts leaves out the workers that are on their way out.
type poolCounts struct {
	Forks    int // 0 before the first play
	Capacity int // the most workers that there are descriptors and processes for
	CPUs     int

	Backlog  int // tasks that wait for a worker
	Starting int // ordered from the template, and not yet joined
	Idle     int
	Busy     int

	Stalled  int  // of Busy
	LongIdle int  // of Idle: for idleLife or more
	Churning bool // workers are being used once and replaced
}

// poolChange returns the number of workers to fork, or if negative, of idle ones to retire.
func poolChange(s poolCounts) int {
	spare := 0
	if s.Churning {
		spare = min(spareWorkers, s.limit())
	}
	ceiling := min(s.limit()+spare, max(s.Capacity, 1))
	// A stalled worker frees its core for another, and earns one more: so the
	// pool doubles for as long as its new workers stall too.
	wanted := min(s.Busy+s.Backlog, s.eager()+2*s.Stalled)
	wanted = min(max(wanted+spare, 1), ceiling)

	if s.live() < wanted {
		return wanted - s.live()
	}
	// One that joins before the template has told of it counts as Starting too, for a moment.
	surplus := max(s.Idle+s.Busy-ceiling, min(s.LongIdle, s.live()-max(wanted, s.eager())), 0)
	return -min(surplus, s.Idle)
}

// poolCanGrow reports whether poolChange's answer could rise with Stalled.
func poolCanGrow(s poolCounts) bool {
	s.Stalled = s.limit()
	return s.Backlog > 0 && s.Busy > 0 && poolChange(s) > 0
}

// isStalled judges a busy worker by its task's age. It asks whether the worker is
// blocked only if the answer matters.
func isStalled(age time.Duration, blocked func() bool) bool {
	return age >= slowAfter || age >= settledAfter && blocked()
}

// poolIsShort reports whether tasks wait only because Capacity is below Forks.
func poolIsShort(s poolCounts) bool {
	return s.Capacity < s.Forks && s.Backlog > 0 && s.Busy >= s.limit()
}

func (s poolCounts) live() int  { return s.Starting + s.Idle + s.Busy }
func (s poolCounts) limit() int { return max(min(s.Forks, s.Capacity), 1) }
func (s poolCounts) eager() int { return min(s.CPUs+1, s.limit()) }
