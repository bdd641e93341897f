package supervisor

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		state poolCounts
		want  int
	}{
		"one worker before any play":      {poolCounts{}, 1},
		"no more without a task":          {poolCounts{Forks: 50, Capacity: 99, Starting: 1}, 0},
		"a backlog gets the eager number": {poolCounts{Forks: 50, Capacity: 99, Backlog: 50, Starting: 1}, 2},
		"but no more than it needs":       {poolCounts{Forks: 50, Capacity: 99, Backlog: 1, Busy: 1}, 1},
		"runnable workers stay few":       {poolCounts{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3}, 0},
		"stalled workers bring more":      {poolCounts{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 3}, 6},
		"one slow task brings only two":   {poolCounts{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 1}, 2},
		"forks is the limit":              {poolCounts{Forks: 5, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 3}, 2},
		"so is capacity":                  {poolCounts{Forks: 50, Capacity: 4, Backlog: 47, Busy: 3, Stalled: 3}, 1},
		"churn adds spares":               {poolCounts{Forks: 3, Capacity: 99, Busy: 3, Churning: true}, 2},
		"if capacity allows":              {poolCounts{Forks: 3, Capacity: 3, Busy: 3, Churning: true}, 0},
		"briefly idle workers stay":       {poolCounts{Forks: 50, Capacity: 99, Idle: 20}, 0},
		"long idle ones go, to eager":     {poolCounts{Forks: 50, Capacity: 99, Idle: 20, LongIdle: 20}, -17},
		"a narrower play retires at once": {poolCounts{Forks: 2, Capacity: 99, Idle: 20}, -18},
		"but only idle workers":           {poolCounts{Forks: 2, Capacity: 99, Idle: 1, Busy: 9}, -1},
		"and none for one counted twice":  {poolCounts{Forks: 5, Capacity: 99, Idle: 1, Busy: 4, Starting: 1}, 0},
	} {
		c.state.CPUs = 2
		if got := poolChange(c.state); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestStalledTasksReachForksInFewRounds(t *testing.T) {
	s := poolCounts{Forks: 300, Capacity: 1000, CPUs: 2, Backlog: 300}
	for range 7 {
		forked := poolChange(s)
		s.Busy, s.Stalled, s.Backlog = s.Busy+forked, s.Busy+forked, s.Backlog-forked
	}
	if s.Busy != 300 || poolCanGrow(s) {
		t.Error(s)
	}
}

func TestDecisionsAreBoundedAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := func() int { return random.IntN(12) }
		s := poolCounts{Forks: 1 + n(), Capacity: 1 + n(), CPUs: 1 + n(), Backlog: n(), Starting: n(), Idle: n(), Busy: n(), Churning: n() < 4}
		s.Stalled, s.LongIdle = random.IntN(s.Busy+1), random.IntN(s.Idle+1)
		change, after := poolChange(s), s
		if change > 0 {
			after.Starting += change
		} else {
			after.Idle, after.LongIdle = s.Idle+change, max(s.LongIdle+change, 0)
		}
		most := s.Forks
		if s.Churning {
			most += 2
		}
		if change > 0 && after.live() > min(most, s.Capacity) || after.Idle < 0 || after.live() == 0 || poolChange(after) != 0 {
			t.Fatalf("%+v gave %d, and then %d", s, change, poolChange(after))
		}
	}
}

func TestStalled(t *testing.T) {
	blocked, runnable := func() bool { return true }, func() bool { return false }
	if isStalled(time.Millisecond, blocked) || isStalled(100*time.Millisecond, runnable) ||
		!isStalled(100*time.Millisecond, blocked) || !isStalled(time.Second, runnable) {
		t.Error("a task is stalled if it is settled and blocked, or slow")
	}
}
