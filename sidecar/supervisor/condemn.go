package supervisor

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/waitgraph"
)

// exitPatience is how long a worker whose socket has closed may take to end.
const exitPatience = time.Second

// condemn proposes to fail a task. Nothing is signalled until the shim agrees,
// since the result may be on its way.
func (s *Supervisor) condemn(t *task, why *plugin.Verdict, graph waitgraph.Diagram) {
	if s.tasks[t.GetTask()] != t || t.verdict != nil || t.abandoned != nil {
		return
	}
	t.condemned, t.verdict, t.graph = true, why, graph
	s.orders.put(&plugin.Order{What: &plugin.Order_Condemn{Condemn: &plugin.Condemn{Task: t.GetTask()}}})
}

func (s *Supervisor) abandon(abandoned *plugin.TaskAbandoned, at float64) {
	t := s.tasks[abandoned.GetTask()]
	if t == nil { // the shim waits for a verdict all the same
		t = &task{TaskQueued: &plugin.TaskQueued{Task: abandoned.GetTask()}, queuedAt: at, since: s.now()}
		s.tasks[t.GetTask()] = t
	}
	if t.abandoned != nil {
		return
	}
	t.abandoned = abandoned
	w := t.worker
	if w == nil {
		s.conclude(t)
		return
	}
	w.phase = leaving
	if abandoned.WaitStatus != nil { // first, since hold concludes the task on finding the worker gone
		w.status = new(syscall.WaitStatus(abandoned.GetWaitStatus()))
	}
	s.hold(w, t.startedAt)
	if abandoned.WaitStatus != nil {
		s.exited(w)
	}
	if abandoned.GetCause() != plugin.TaskAbandoned_EXITED || w.settled || w.status != nil {
		s.conclude(t)
		return
	}
	// The socket closes a moment before the process ends and its status is known.
	go func(process *lifetime.Process) {
		if process != nil && process.Await(time.Now().Add(exitPatience)) {
			s.noteExit(w)
		} else {
			s.update(func() {
				if !w.gone {
					s.conclude(t)
				}
			})
		}
	}(w.process)
}

// conclude ends an abandoned task's worker and command, and then gives the verdict.
func (s *Supervisor) conclude(t *task) {
	if t.concluding {
		return
	}
	t.concluding = true
	v, graph := s.verdictOn(t)
	s.endWork(t, func(outcome lifetime.Outcome) {
		v.Task = t.GetTask()
		addCommands(v, outcome, t.GetOutOfReach() && !t.endedRemotely)
		if t.endedRemotely {
			v.Evidence = append(v.Evidence, "The command was also ended on the target, on request.")
		}
		for _, connection := range outcome.Connections {
			v.MayStillBeRunning = true
			v.Evidence = append(v.Evidence, fmt.Sprintf("A persistent connection (pid %d) was still waiting for its device, "+
				"and was closed. The next task opens a new one.", connection.PID))
		}
		s.orders.put(&plugin.Order{What: &plugin.Order_Verdict{Verdict: briefVerdict(v)}})
		if t.answered() {
			s.finish(t, unixNow(), nil)
			return
		}
		s.record.Add(incident(true, v, graph, t))
		s.finish(t, unixNow(), v)
	})
}

// cancel ends the work of a task that the controller no longer wants.
func (s *Supervisor) cancel(t *task, at float64) {
	t.abandoned, t.concluding, t.worker.phase = &plugin.TaskAbandoned{}, true, leaving
	s.hold(t.worker, t.startedAt)
	s.endWork(t, func(lifetime.Outcome) { s.finish(t, at, nil) })
}

// endWork ends a task's worker and command without the lock, and then calls done with it.
func (s *Supervisor) endWork(t *task, done func(lifetime.Outcome)) {
	w := t.worker
	if w == nil {
		done(lifetime.Outcome{})
		return
	}
	victim := lifetime.Victim{PID: w.pid, Worker: w.process, Alone: t.answered()}
	endRemote := t.endRemote
	s.endings.Go(func() {
		// First, while a master that lives only as long as the task's ssh is still there.
		ended := endRemote != nil && endRemote() == nil
		outcome := lifetime.End(s.dir, s.controller.Opened, victim)
		s.update(func() {
			t.endedRemotely = ended
			done(outcome)
			s.dismiss(w)
		})
	})
}

func (s *Supervisor) verdictOn(t *task) (*plugin.Verdict, waitgraph.Diagram) {
	switch cause := t.abandoned.GetCause(); {
	case cause == plugin.TaskAbandoned_CONDEMNED && t.verdict != nil:
		return t.verdict, t.graph
	case cause == plugin.TaskAbandoned_RESULT_LOST:
		return resultLostVerdict(t.pid, t.abandoned.GetExceptionType()), waitgraph.Diagram{}
	case cause == plugin.TaskAbandoned_FORK_FAILED:
		return spawnFailedVerdict(forkShortage(syscall.Errno(t.abandoned.GetErrno()))), waitgraph.Diagram{}
	case cause == plugin.TaskAbandoned_CONDEMNED:
		return orphanedVerdict(t.pid), waitgraph.Diagram{}
	}
	death := death{PID: t.pid, Age: s.now() - t.since, ExceptionType: t.abandoned.GetExceptionType()}
	if w := t.worker; w != nil {
		death.Status, death.LivedOn = w.status, !w.gone && w.process != nil
		death.Age = max(cmp.Or(w.goneAt, s.now())-t.since, 0)
		death.Stack = breadcrumbs.Read(s.dir, w.pid).Crash()
		death.OutOfMemory = s.oom.Poll(time.Now())
	}
	return deathVerdict(death), waitgraph.Diagram{}
}
