package supervisor

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

const (
	// joinPatience covers a worker that joined, ran its task and left within one
	// of the shim's batches, so that we heard of its end first.
	joinPatience = 500 * time.Millisecond
	firstRetry   = 25 * time.Millisecond
	longestRetry = 2 * time.Second
	// giveUpAfter failures in a row, with no worker alive, cost the queued tasks.
	giveUpAfter = 6
	// processesPerTask is what a local `shell` takes: a worker, three shells, Python and a command.
	processesPerTask = 6
	squeezeMemory    = 30 * time.Second
)

// processRoom is how many workers fit under the limits on processes. Forking until
// the system refuses would leave none for their commands, and fail healthy tasks.
func processRoom() int {
	user := unix.Rlimit{Cur: procs.PlentyOfProcesses}
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &user)
	spare := procs.SpareProcesses(os.DirFS("/"), os.Getuid(), user.Cur)
	return max((spare-reservedThreads)/processesPerTask, 1)
}

func (s *Supervisor) capacity() int {
	capacity := int(s.play.GetCapacity())
	if s.hello.GetReplaces() == "" { // a replacement's own figure leaves out the workers that it adopts
		capacity = min(capacity, s.processRoom)
	}
	if s.now() < s.pool.squeezedUntil {
		capacity = min(capacity, s.pool.squeezedTo)
	}
	return capacity
}

func (s *Supervisor) shortOf(state poolCounts) shortage {
	if s.processRoom <= state.Capacity {
		return processShortage(state.Capacity, state.Forks)
	}
	return descriptorShortage(state.Capacity, state.Forks)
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
			s.spawnFailed(stillbornShortage(w.status))
		}
	})
}

func (s *Supervisor) forkRefused(errno syscall.Errno) {
	s.pool.ordered, s.pool.answeredAt = s.pool.ordered-1, s.now()
	if s.pool.failures == 0 {
		state, _ := s.countPool(false)
		alive := state.Starting - s.pool.ordered + state.Idle + state.Busy
		s.pool.squeezedTo, s.pool.squeezedUntil = max(alive/processesPerTask, 1), s.now()+squeezeMemory
	}
	s.spawnFailed(forkShortage(errno))
}

func (s *Supervisor) spawnFailed(why shortage) {
	s.warnShort(why)
	if s.now() < s.pool.retryAt {
		return // ordered together with one that has already failed
	}
	delay := min(firstRetry<<min(s.pool.failures, giveUpAfter+1), longestRetry)
	s.pool.failures++
	s.pool.retryAt = s.now() + delay
	s.after(delay, func() {})

	if state, _ := s.countPool(false); s.pool.failures < giveUpAfter || state.Idle+state.Busy > 0 {
		return
	}
	for _, t := range s.tasks {
		if t.waitsForPool() {
			s.condemn(t, spawnFailedVerdict(why), waitgraph.Diagram{})
		}
	}
}

func (s *Supervisor) warnShort(why shortage) {
	if !s.said[kindSpawnFailed] {
		s.said[kindSpawnFailed] = true
		s.fallBack(kindSpawnFailed, "going on with fewer workers, because "+why.Cause+". "+why.Remedy)
	}
}
