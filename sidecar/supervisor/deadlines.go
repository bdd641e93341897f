package supervisor

import (
	"time"

	"forkguard/sidecar/failure"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/verdict"
)

// explainPatience bounds the inspection of a task that is to be failed anyway:
// reading /proc can block for as long as the file system that the task hangs on.
const explainPatience = 5 * time.Second

func (s *Supervisor) deadline(t *task) time.Duration { return seconds(s.limits(t).GetDeadline()) }

func (s *Supervisor) enforceDeadlines(now time.Duration) {
	var overdue []*task
	for _, t := range s.tasks {
		if limit := s.deadline(t); limit > 0 && t.running() && t.open() && now-t.since >= limit {
			t.condemned = true
			overdue = append(overdue, t)
		}
	}
	s.explainThen(overdue, func(t *task, waiting verdict.Finding) {
		s.condemn(t, &sentence{failure.Deadline(s.deadline(t), waiting), waiting.Graph})
	})
}

// explainThen finds out, without the lock, what running tasks wait on, and calls
// then for each with the lock.
func (s *Supervisor) explainThen(tasks []*task, then func(*task, verdict.Finding)) {
	if len(tasks) == 0 {
		return
	}
	controller, described := s.describeController(), make([]inspect.Task, len(tasks))
	findings := make([]verdict.Finding, len(tasks))
	for i, t := range tasks {
		described[i], findings[i].PID = s.describe(t), t.pid
	}
	explained := make(chan []verdict.Finding, 1)
	go func() { explained <- s.inspector.ExplainWithStacks(controller, described) }()
	go func() {
		select {
		case findings = <-explained:
		case <-time.After(explainPatience):
		}
		s.update(func() {
			for i, t := range tasks {
				then(t, findings[i])
			}
		})
	}()
}
