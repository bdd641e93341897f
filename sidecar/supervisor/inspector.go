package supervisor

import (
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// inspector looks at the run's own processes, and at its tasks' commands on whichever machine.
type inspector struct {
	runInspector
	commands *remote.Watcher
}

type runInspector interface {
	Look(inspect.Controller, []inspect.Task) []inspect.Decision
	Explain(inspect.Controller, []inspect.Task) []verdict.Finding
	ExplainWithStacks(inspect.Controller, []inspect.Task) []verdict.Finding
	ExplainController(controller inspect.Controller, inFlight bool) *verdict.Finding
}

func newInspector(dir string) inspector {
	if procs.Blind() {
		return inspector{blindInspector{}, &remote.Watcher{Dir: dir}}
	}
	return inspector{inspect.New(dir), &remote.Watcher{Dir: dir}}
}

// blindInspector finds nothing, where a real one would judge the wrong processes.
type blindInspector struct{}

func (blindInspector) Look(inspect.Controller, []inspect.Task) []inspect.Decision { return nil }

func (blindInspector) ExplainController(inspect.Controller, bool) *verdict.Finding { return nil }

func (blindInspector) Explain(_ inspect.Controller, tasks []inspect.Task) []verdict.Finding {
	findings := make([]verdict.Finding, len(tasks))
	for i, task := range tasks {
		findings[i] = verdict.Finding{Kind: verdict.Waiting, PID: task.PID}
	}
	return findings
}

func (b blindInspector) ExplainWithStacks(controller inspect.Controller, tasks []inspect.Task) []verdict.Finding {
	return b.Explain(controller, tasks)
}
