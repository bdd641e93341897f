package supervisor

import (
	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/remote"
)

// inspectionStep returns the step that has the run inspected, without the lock, and acts
// on the findings.
func (s *Supervisor) inspectionStep() func() {
	var schedule noticeSchedule
	unblocked := false
	return func() {
		var controller inspect.Controller
		var tasks []inspect.Task
		var commands []remote.Task
		paused := true
		s.update(func() {
			if paused = s.clock.Paused(); !paused {
				controller, tasks, commands = s.describeController(), s.describeTasks(), s.describeCommands()
			}
		})
		if paused {
			return
		}
		seen := s.inspector.commands.Step(commands)
		decisions := s.inspector.Look(controller, tasks)
		s.update(func() {
			s.announce(&schedule, s.act(s.addObservations(decisions, seen), &unblocked), seen)
		})
	}
}

// act carries out the decisions' actions, and returns those that ask for a notice.
func (s *Supervisor) act(decisions []inspect.Decision, unblocked *bool) (standing []inspect.Decision) {
	for _, decision := range decisions {
		t := s.tasks[decision.Task]
		if !decision.Controller && (t == nil || !t.open()) {
			continue
		}
		switch decision.Action {
		case inspect.None:
		case inspect.Notice:
			standing = append(standing, decision)
		case inspect.FailTask:
			s.condemn(t, verdictOf(decision.Finding), decision.Graph)
		case inspect.EndWorker:
			s.say(decision, t) // no failed result will tell of it
			s.condemn(t, verdictOf(decision.Finding), decision.Graph)
		case inspect.Unblock:
			if !*unblocked {
				*unblocked = true
				s.say(decision)
				s.orders.put(&plugin.Order{What: &plugin.Order_Unblock{Unblock: &plugin.Unblock{}}})
			}
		}
	}
	return standing
}
