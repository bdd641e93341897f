package supervisor

import (
	"runtime"
	"slices"
	"syscall"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/failure"
	"forkguard/sidecar/pool"
	"forkguard/sidecar/procs"
)

const (
	// joinPatience covers a worker that joined, ran its task and left within one
	// of the shim's batches, so that we heard of its end first.
	joinPatience = 500 * time.Millisecond
	firstRetry   = 25 * time.Millisecond
	longestRetry = 2 * time.Second
	// giveUpAfter failures in a row, with no worker alive, cost the queued tasks.
	giveUpAfter = 6
	// processesPerTask is what a local module takes: a worker, two shells, Python and a command.
	processesPerTask = 5
	squeezeMemory    = 30 * time.Second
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
	if s.template == nil || s.templateLost || s.hello == nil || s.over || s.exiting != nil {
		return
	}
	state, idlers := s.census(probe)
	change := pool.Decide(state)
	switch {
	case change > 0:
		s.fork(change, state)
	case change < 0:
		s.retire(-change, idlers)
	}
	if pool.Short(state) && s.play.GetCapacity() < s.play.GetForks() {
		s.warnShort(failure.FewDescriptors(int(s.play.GetCapacity()), int(s.play.GetForks())))
	}
	if !s.pool.ticking && pool.Growable(state) && s.pool.failures == 0 {
		s.pool.ticking = true
		s.after(pool.Tick, func() {
			s.pool.ticking = false
			s.resize(true)
		})
	}
}

func (s *Supervisor) census(probe bool) (state pool.State, idlers []*worker) {
	now := s.now()
	state = pool.State{
		Forks: int(s.play.GetForks()), Capacity: int(s.play.GetCapacity()), CPUs: runtime.NumCPU(),
		Backlog: s.backlog(), Starting: s.pool.ordered, Churning: now < s.pool.churnUntil,
	}
	if now < s.pool.squeezedUntil {
		state.Capacity = min(state.Capacity, s.pool.squeezedTo)
	}
	for _, w := range s.workers {
		switch {
		case w.phase == starting:
			state.Starting++
		case w.watched || w.gone:
		case w.phase == idle:
			state.Idle++
			idlers = append(idlers, w)
			if now-w.since >= pool.IdleLife {
				state.LongIdle++
			}
		case w.phase == busy && w.task != nil:
			state.Busy++
			if pool.Stalled(now-w.task.since, func() bool { return probe && w.blocked() }) {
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
	return err == nil && status.State != procs.Running
}

func (s *Supervisor) fork(count int, state pool.State) {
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

// suspectStillborn waits to hear whether a worker that is gone had joined. Until
// then it counts as starting, so that a broken template is not run in a loop.
func (s *Supervisor) suspectStillborn(w *worker) {
	patience := time.Duration(0)
	if w.status == nil || *w.status == 0 || s.pool.failures == 0 {
		patience = joinPatience
	}
	s.after(patience, func() {
		if w.phase == starting {
			s.forget(w)
			s.spawnFailed(failure.Stillborn(w.status))
		}
	})
}

func (s *Supervisor) forkRefused(errno syscall.Errno) {
	s.pool.ordered, s.pool.answeredAt = s.pool.ordered-1, s.now()
	if s.pool.failures == 0 {
		state, _ := s.census(false)
		alive := state.Starting - s.pool.ordered + state.Idle + state.Busy
		s.pool.squeezedTo, s.pool.squeezedUntil = max(alive/processesPerTask, 1), s.now()+squeezeMemory
	}
	s.spawnFailed(failure.ForkRefused(errno))
}

func (s *Supervisor) spawnFailed(why failure.Shortage) {
	s.warnShort(why)
	if s.now() < s.pool.retryAt {
		return // ordered together with one that has already failed
	}
	delay := min(firstRetry<<min(s.pool.failures, giveUpAfter+1), longestRetry)
	s.pool.failures++
	s.pool.retryAt = s.now() + delay
	s.after(delay, func() {})

	if state, _ := s.census(false); s.pool.failures < giveUpAfter || state.Idle+state.Busy > 0 {
		return
	}
	for _, t := range s.tasks {
		if t.waitsForPool() {
			s.condemn(t, &sentence{Verdict: failure.SpawnFailed(why)})
		}
	}
}

func (s *Supervisor) warnShort(why failure.Shortage) {
	if !s.said[failure.KindSpawnFailed] {
		s.said[failure.KindSpawnFailed] = true
		s.fallBack(failure.KindSpawnFailed, "going on with fewer workers, because "+why.Cause+". "+why.Remedy)
	}
}
