package supervisor

import (
	"context"
	"time"

	"forkguard/sidecar/inspect"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// explainPatience bounds the inspection of a task that is to be failed anyway:
// reading /proc can block for as long as the file system that the task hangs on.
const explainPatience = 5 * time.Second

// lookPatience is how long its target may take to answer.
const lookPatience = 3 * time.Second

func (s *Supervisor) deadline(t *task) time.Duration { return seconds(s.limits(t).GetDeadline()) }

func (s *Supervisor) enforceDeadlines(now time.Duration) {
	var overdue []*task
	for _, t := range s.tasks {
		if limit := s.deadline(t); limit > 0 && t.running() && t.open() && now-t.since >= limit {
			t.condemned = true
			overdue = append(overdue, t)
		}
	}
	s.explainThen(overdue, func(t *task, waiting verdict.Finding, _ remote.Observation) {
		s.condemn(t, deadlineVerdict(s.deadline(t), waiting), waiting.Graph)
	})
}

// explainThen finds out, without the lock, what running tasks that are to be failed wait on, here
// and on their targets, and calls then for each with the lock.
func (s *Supervisor) explainThen(tasks []*task, then func(*task, verdict.Finding, remote.Observation)) {
	if len(tasks) == 0 {
		return
	}
	controller, described := s.describeController(), make([]inspect.Task, len(tasks))
	findings := make([]verdict.Finding, len(tasks))
	var commands []remote.Task
	for i, t := range tasks {
		described[i], findings[i] = s.describe(t), verdict.Finding{Kind: verdict.Waiting, PID: t.pid}
		commands = s.appendCommand(commands, t)
	}
	explained, looked := make(chan []verdict.Finding, 1), make(chan map[uint32]remote.State, 1)
	ctx, cancel := context.WithTimeout(context.Background(), explainPatience)
	go func() { explained <- s.inspector.ExplainWithStacks(controller, described) }()
	go func() { looked <- s.inspector.commands.Inspect(ctx, commands, lookPatience) }()
	go func() {
		defer cancel()
		select {
		case findings = <-explained:
		case <-ctx.Done():
		}
		seen := <-looked
		for i, t := range tasks {
			observation := seen[t.GetTask()].Observation
			// Otherwise rescue would wait on the same connection.
			if findings[i] = observation.Over(findings[i]); observation.Disconnect() {
				findings[i].Evidence = append(findings[i].Evidence, "Its control socket was removed, so the host's next task connects anew.")
			}
		}
		s.update(func() {
			for i, t := range tasks {
				then(t, findings[i], seen[t.GetTask()].Observation)
			}
		})
	}()
}
