package supervisor

import (
	"testing"
	"time"
)

func TestStopsAndFreezesAreLeftOut(t *testing.T) {
	now := time.Now()
	c := newRunClock(now)
	for i, step := range []struct {
		wait    time.Duration
		stopped bool
		want    time.Duration
	}{
		{200, false, 200},
		{200, true, 400},
		{900, true, 400},
		{200, false, 400},
		{200, false, 600},
		{3_600_000, false, 1600},
	} {
		now = now.Add(step.wait * time.Millisecond)
		before := c.read(now)
		c.tick(now, step.stopped)
		if got := c.read(now); got != step.want*time.Millisecond || got != before {
			t.Errorf("step %d: %v, and %v before the tick", i, got, before)
		}
	}
}
