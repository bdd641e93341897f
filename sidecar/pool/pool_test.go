package pool

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		state State
		want  int
	}{
		"one worker before any play":      {State{}, 1},
		"no more without a task":          {State{Forks: 50, Capacity: 99, Starting: 1}, 0},
		"a backlog gets the eager number": {State{Forks: 50, Capacity: 99, Backlog: 50, Starting: 1}, 2},
		"but no more than it needs":       {State{Forks: 50, Capacity: 99, Backlog: 1, Busy: 1}, 1},
		"runnable workers stay few":       {State{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3}, 0},
		"stalled workers bring more":      {State{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 3}, 6},
		"one slow task brings only two":   {State{Forks: 50, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 1}, 2},
		"forks is the limit":              {State{Forks: 5, Capacity: 99, Backlog: 47, Busy: 3, Stalled: 3}, 2},
		"so is capacity":                  {State{Forks: 50, Capacity: 4, Backlog: 47, Busy: 3, Stalled: 3}, 1},
		"churn adds spares":               {State{Forks: 3, Capacity: 99, Busy: 3, Churning: true}, 2},
		"if capacity allows":              {State{Forks: 3, Capacity: 3, Busy: 3, Churning: true}, 0},
		"briefly idle workers stay":       {State{Forks: 50, Capacity: 99, Idle: 20}, 0},
		"long idle ones go, to eager":     {State{Forks: 50, Capacity: 99, Idle: 20, LongIdle: 20}, -17},
		"a narrower play retires at once": {State{Forks: 2, Capacity: 99, Idle: 20}, -18},
		"but only idle workers":           {State{Forks: 2, Capacity: 99, Idle: 1, Busy: 9}, -1},
		"and none for one counted twice":  {State{Forks: 5, Capacity: 99, Idle: 1, Busy: 4, Starting: 1}, 0},
	} {
		c.state.CPUs = 2
		if got := Decide(c.state); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestStalledTasksReachForksInFewRounds(t *testing.T) {
	s := State{Forks: 300, Capacity: 1000, CPUs: 2, Backlog: 300}
	for range 7 {
		forked := Decide(s)
		s.Busy, s.Stalled, s.Backlog = s.Busy+forked, s.Busy+forked, s.Backlog-forked
	}
	if s.Busy != 300 || Growable(s) {
		t.Error(s)
	}
}

func TestDecisionsAreBoundedAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := func() int { return random.IntN(12) }
		s := State{Forks: 1 + n(), Capacity: 1 + n(), CPUs: 1 + n(), Backlog: n(), Starting: n(), Idle: n(), Busy: n(), Churning: n() < 4}
		s.Stalled, s.LongIdle = random.IntN(s.Busy+1), random.IntN(s.Idle+1)
		change, after := Decide(s), s
		if change > 0 {
			after.Starting += change
		} else {
			after.Idle, after.LongIdle = s.Idle+change, max(s.LongIdle+change, 0)
		}
		most := s.Forks
		if s.Churning {
			most += 2
		}
		if change > 0 && after.live() > min(most, s.Capacity) || after.Idle < 0 || after.live() == 0 || Decide(after) != 0 {
			t.Fatalf("%+v gave %d, and then %d", s, change, Decide(after))
		}
	}
}

func TestStalled(t *testing.T) {
	blocked, runnable := func() bool { return true }, func() bool { return false }
	if Stalled(time.Millisecond, blocked) || Stalled(100*time.Millisecond, runnable) ||
		!Stalled(100*time.Millisecond, blocked) || !Stalled(time.Second, runnable) {
		t.Error("a task is stalled if it is settled and blocked, or slow")
	}
}
