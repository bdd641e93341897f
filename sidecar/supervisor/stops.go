package supervisor

import (
	"syscall"
	"time"

	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

const (
	tickInterval = 250 * time.Millisecond
	// The more workers there are, the more seldom each is looked at.
	sweepPerWorker = 15 * time.Millisecond

	busyStopGrace = 10 * time.Second
	// A worker that cannot reach the controller must not hold its place in the pool for ever.
	joinLimit = time.Minute
	// Ctrl-Z and fg reach a group's processes one by one.
	idleStopGrace = 500 * time.Millisecond
)

// stopwatch times how long a process has been found stopped.
type stopwatch struct {
	stopped bool
	since   time.Duration
}

// observe returns how long a process has been stopped by a signal. One that is
// under a debugger counts as running.
func (w *stopwatch) observe(process *lifetime.Process, now time.Duration) time.Duration {
	status, err := process.Status()
	stopped := err == nil && status.State == procs.Stopped && !status.Traced
	if !stopped || !w.stopped {
		w.stopped, w.since = stopped, now
	}
	return now - w.since
}

// clockStep returns the step that keeps the run's clock and acts on what it times.
func (s *Supervisor) clockStep() func() {
	var template templateWatch
	var nextSweep time.Duration
	return func() {
		controller, err := s.controller.Status()
		s.update(func() {
			s.clock.tick(time.Now(), err == nil && controller.State == procs.Stopped)
			s.oom.Poll(time.Now())
			if s.clock.Paused() {
				return
			}
			now := s.now()
			if s.template != nil && !s.templateLost {
				s.checkTemplate(&template, now)
			}
			s.enforceDeadlines(now)
			if now >= nextSweep {
				nextSweep = now + time.Duration(len(s.workers))*sweepPerWorker
				s.sweep(now)
			}
		})
	}
}

func (s *Supervisor) sweep(now time.Duration) {
	for _, w := range s.workers {
		if w.process == nil || w.gone {
			continue
		}
		switch stoppedFor := w.stop.observe(w.process, now); {
		case w.task == nil && stoppedFor >= idleStopGrace, w.phase == starting && now-w.since >= joinLimit:
			_ = w.process.Signal(syscall.SIGKILL)
		case w.task != nil && stoppedFor >= busyStopGrace:
			s.condemn(w.task, stoppedVerdict(w.pid, stoppedFor), waitgraph.Diagram{})
		}
	}
}
