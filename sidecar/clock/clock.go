// Package clock measures the time for which a run has really been running.
package clock

import "time"

// longestGap is all that counts of one silence between ticks. A longer one means
// that the sidecar was frozen with the run, as in a paused container or machine.
const longestGap = time.Second

// Clock stands still while the controller is stopped or the machine sleeps, so
// that neither uses up a deadline or a grace.
type Clock struct {
	counted  time.Duration
	lastTick time.Time
	paused   bool
}

// New returns a clock that reads zero at now.
func New(now time.Time) *Clock { return &Clock{lastTick: now} }

// Read returns the running time at now.
func (c *Clock) Read(now time.Time) time.Duration {
	if c.paused {
		return c.counted
	}
	return c.counted + min(now.Sub(c.lastTick), longestGap)
}

// Tick must be called several times a second, with the controller's state.
func (c *Clock) Tick(now time.Time, stopped bool) {
	c.counted, c.lastTick, c.paused = c.Read(now), now, stopped
}

// Paused reports whether the controller was stopped at the last tick.
func (c *Clock) Paused() bool { return c.paused }
