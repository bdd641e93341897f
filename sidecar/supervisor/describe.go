package supervisor

import (
	"slices"

	"forkguard/sidecar/inspect"
)

func (s *Supervisor) describeController() inspect.Controller {
	controller := inspect.Controller{
		PID: s.controller.PID, Exiting: s.exiting != nil, Threads: s.exiting.GetThreads(),
		Idle: s.now() - s.lastEvent, NoticeAfter: seconds(s.hello.GetLimits().GetNoticeAfter()),
	}
	for _, thread := range slices.Concat(s.hello.GetOwnThreads(), s.exiting.GetOwnThreads()) {
		controller.OwnThreads = append(controller.OwnThreads, int(thread))
	}
	return controller
}

func (t *task) running() bool { return t.worker != nil && !t.worker.gone && t.abandoned == nil }

func (s *Supervisor) describeTasks() (tasks []inspect.Task) {
	for _, t := range s.tasks {
		if t.running() {
			tasks = append(tasks, s.describe(t))
		}
	}
	return tasks
}

func (s *Supervisor) describe(t *task) inspect.Task {
	return inspect.Task{
		ID: t.GetTask(), Host: t.GetHost(), PID: t.pid, Age: s.now() - t.since,
		NoticeAfter: seconds(s.limits(t).GetNoticeAfter()), LeakGrace: seconds(s.limits(t).GetLeakGrace()),
		Watched: t.GetWatched(), Answered: t.answered(),
	}
}
