package supervisor

import (
	"slices"

	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// describeCommands lists the tasks whose commands may be looked at, on whichever machine.
func (s *Supervisor) describeCommands() (commands []remote.Task) {
	for _, t := range s.tasks {
		commands = s.appendCommand(commands, t)
	}
	return commands
}

func (s *Supervisor) appendCommand(commands []remote.Task, t *task) []remote.Task {
	if !t.running() || t.answered() || procs.Blind() {
		return commands
	}
	limits := s.limits(t)
	return append(commands, remote.Task{
		ID: t.GetTask(), Worker: t.pid, Action: t.GetAction(), Age: s.now() - t.since, Spare: limits.GetSpareTarget(),
		NoticeAfter: seconds(limits.GetNoticeAfter()), LeakGrace: seconds(limits.GetLeakGrace()),
	})
}

// addObservations completes the decisions with what was seen of each task's command.
func (s *Supervisor) addObservations(decisions []inspect.Decision, seen map[uint32]remote.State) []inspect.Decision {
	for i, decision := range decisions {
		if state, looked := seen[decision.Task]; looked && !decision.Controller && decision.Action == inspect.Notice {
			decisions[i].Finding = state.Over(decision.Finding)
		}
	}
	for id, state := range seen {
		if t := s.tasks[id]; state.Leaked && t != nil && !t.answered() {
			finding := state.Over(verdict.Finding{Kind: verdict.Waiting, PID: t.pid})
			decisions = slices.Insert(decisions, 0, inspect.Decision{Finding: finding, Task: id, Action: inspect.FailTask})
		}
	}
	return decisions
}
