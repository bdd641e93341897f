package supervisor

import (
	"runtime"
	"slices"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

type poolState struct {
	ordered    int // forks that the template has not answered
	answeredAt time.Duration
	churnUntil time.Duration
	ticking    bool

	failures int // since a worker last joined
	retryAt  time.Duration
	// After a refused fork the pool shrinks, to leave processes for the tasks' commands.
	squeezedTo    int
	squeezedUntil time.Duration
}

// balance forks and retires workers as the pool's policy says.
func (s *Supervisor) balance() { s.resize(false) }

// resize looks at what the busy workers are doing only if probe is set, which
// bounds that cost by the pool's tick.
func (s *Supervisor) resize(probe bool) {
	if s.template == nil || s.templateLost || !s.greeted() || s.over || s.exiting != nil {
		return
	}
	state, idlers := s.countPool(probe)
	change := poolChange(state)
	switch {
	case change > 0:
		s.fork(change, state)
	case change < 0:
		s.retire(-change, idlers)
	}
	if poolIsShort(state) {
		s.warnShort(s.shortOf(state))
	}
	if !s.pool.ticking && poolCanGrow(state) && s.pool.failures == 0 {
		s.pool.ticking = true
		s.after(poolTick, func() {
			s.pool.ticking = false
			s.resize(true)
		})
	}
}

func (s *Supervisor) countPool(probe bool) (state poolCounts, idlers []*worker) {
	now := s.now()
	state = poolCounts{
		Forks: int(s.play.GetForks()), Capacity: s.capacity(), CPUs: runtime.NumCPU(),
		Backlog: s.backlog(), Starting: s.pool.ordered, Churning: now < s.pool.churnUntil,
	}
	for _, w := range s.workers {
		switch {
		case w.phase == starting:
			state.Starting++
		case w.watched || w.gone:
		case w.phase == idle:
			state.Idle++
			idlers = append(idlers, w)
			if now-w.since >= idleLife {
				state.LongIdle++
			}
		case w.phase == busy && w.task != nil:
			state.Busy++
			w.task.stalled = w.task.stalled || isStalled(now-w.task.since, func() bool { return probe && w.blocked() })
			if w.task.stalled {
				state.Stalled++
			}
		}
	}
	return state, idlers
}

func (s *Supervisor) backlog() (count int) {
	for _, t := range s.tasks {
		if t.waitsForPool() {
			count++
		}
	}
	return count
}

func (w *worker) blocked() bool {
	if w.process == nil || w.task.answered() {
		return false
	}
	status, err := w.process.Status()
	return err != nil || status.State != procs.Running
}

func (s *Supervisor) fork(count int, state poolCounts) {
	if s.pool.failures > 0 {
		if s.now() < s.pool.retryAt || state.Starting > 0 {
			return
		}
		count = 1
	}
	s.pool.ordered += count
	s.template.Fork(count)
}

func (s *Supervisor) retire(count int, idlers []*worker) {
	asked := len(idlers)
	idlers = slices.DeleteFunc(idlers, func(w *worker) bool { return w.retiring })
	asked -= len(idlers)
	slices.SortFunc(idlers, func(a, b *worker) int { return int(a.since - b.since) })
	for _, w := range idlers[:max(count-asked, 0)] {
		w.retiring = true
		s.orders.put(&plugin.Order{What: &plugin.Order_Retire{Retire: &plugin.Worker{Pid: int32(w.pid)}}})
	}
}
