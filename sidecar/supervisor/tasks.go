package supervisor

import (
	"cmp"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/record"
	"forkguard/sidecar/waitgraph"
)

// task is one host's run of one task, from its queueing to its release or verdict.
type task struct {
	*plugin.TaskQueued
	queuedAt, startedAt, answeredAt float64       // Unix seconds, for the record
	since                           time.Duration // when it was queued, and then started
	pid                             int
	worker                          *worker
	stalled                         bool   // as the pool judges; once is enough
	outcome                         string // set once it is answered

	condemned     bool
	verdict       *plugin.Verdict   // what it gets if the shim abandons it; nil while that is being worked out
	graph         waitgraph.Diagram // the waits behind verdict
	abandoned     *plugin.TaskAbandoned
	concluding    bool
	endedRemotely bool
	endRemote     func() error             // ends its command on the target, if the operator asked for that
	waiters       []chan<- *plugin.Verdict // of Fail calls; they get nil if the task finishes by itself
}

func (t *task) answered() bool { return t.outcome != "" }

// open reports whether the task can still be judged.
func (t *task) open() bool { return !t.condemned && t.abandoned == nil }

func (t *task) waitsForPool() bool { return t.pid == 0 && !t.GetWatched() && t.open() }

func (s *Supervisor) limits(t *task) *plugin.Limits {
	return cmp.Or(t.GetLimits(), s.hello.GetLimits())
}

func (s *Supervisor) queue(queued *plugin.TaskQueued, at float64) {
	s.tasks[queued.GetTask()] = &task{TaskQueued: queued, queuedAt: at, since: s.clockAt(at)}
	s.latestTask = queued.GetName()
}

func (s *Supervisor) start(started *plugin.TaskStarted, at float64) *task {
	t, pid := s.tasks[started.GetTask()], int(started.GetPid())
	if t == nil || t.pid != 0 || pid <= 0 {
		return nil
	}
	w := s.workers[pid]
	if w == nil || w.task != nil || t.GetWatched() {
		w = s.newWorker(pid, t.GetWatched())
	}
	w.phase, w.task, w.retiring = busy, t, false
	t.worker, t.pid, t.startedAt, t.since = w, pid, at, s.clockAt(at)
	return t
}

func (s *Supervisor) answer(answered *plugin.TaskAnswered, at float64) {
	if t := s.tasks[answered.GetTask()]; t != nil {
		t.outcome, t.answeredAt = cmp.Or(answered.GetOutcome(), "ok"), at
	}
}

func (s *Supervisor) release(released *plugin.TaskReleased, at float64) {
	t := s.tasks[released.GetTask()]
	if t == nil || t.abandoned != nil {
		return
	}
	w := t.worker
	if w != nil && !t.answered() && !released.GetReusable() {
		s.cancel(t, at)
		return
	}
	s.finish(t, at, nil)
	switch {
	case w == nil:
	case released.GetReusable():
		w.phase, w.since = idle, s.now()
	default:
		if !w.watched {
			s.pool.churnUntil = s.now() + churnMemory
		}
		s.dismiss(w)
	}
}

// finish takes a task out of the picture and into the record.
func (s *Supervisor) finish(t *task, at float64, verdict *plugin.Verdict) {
	outcome := cmp.Or(t.outcome, record.Cancelled)
	if verdict != nil {
		outcome = record.Failed
	}
	s.outcomes[outcome]++
	s.record.Add(record.Task{
		ID: t.GetTask(), Host: t.GetHost(), Name: t.GetName(), Action: t.GetAction(),
		Queued: t.queuedAt, Started: t.startedAt, Ended: cmp.Or(t.answeredAt, at),
		Outcome: outcome, PID: t.pid, Watched: t.GetWatched(), ForkedFor: t.GetForkedFor(),
	})
	for _, waiter := range t.waiters {
		waiter <- verdict
	}
	if t.worker != nil {
		t.worker.task, t.worker = nil, nil
	}
	delete(s.tasks, t.GetTask())
}
