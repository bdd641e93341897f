package supervisor

import "time"

// longestGap is all that counts of one silence between ticks. A longer one means
// that the sidecar was frozen with the run, as in a paused container or machine.
const longestGap = time.Second

// runClock measures the time for which a run has really been running. It stands still while the
// controller is stopped or the machine sleeps, so that neither uses up a deadline or a grace.
type runClock struct {
	counted  time.Duration
	lastTick time.Time
	paused   bool
}

// newRunClock returns a clock that reads zero at now.
func newRunClock(now time.Time) *runClock { return &runClock{lastTick: now} }

// read returns the running time at now.
func (c *runClock) read(now time.Time) time.Duration {
	if c.paused {
		return c.counted
	}
	return c.counted + min(now.Sub(c.lastTick), longestGap)
}

// tick must be called several times a second, with the controller's state.
func (c *runClock) tick(now time.Time, stopped bool) {
	c.counted, c.lastTick, c.paused = c.read(now), now, stopped
}

// Paused reports whether the controller was stopped at the last tick.
func (c *runClock) Paused() bool { return c.paused }
