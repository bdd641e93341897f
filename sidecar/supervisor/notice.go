package supervisor

import (
	"fmt"
	"strings"

	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
)

// theController stands for the host in a notice about no task.
const theController = "controller"

// announce gives the notices that are due.
func (s *Supervisor) announce(schedule *noticeSchedule, decisions []inspect.Decision, seen map[uint32]remote.State) {
	now := s.now()
	standing := make([]noticeCandidate, len(decisions))
	for i, decision := range decisions {
		standing[i] = noticeCandidate{
			Subject: fmt.Sprintln(decision.Controller, decision.Task, decision.Kind),
			State:   fmt.Sprintln(decision.Controller, decision.Kind, decision.WaitsOn),
			Age:     now - s.lastEvent,
		}
		if !decision.Controller {
			t := s.tasks[decision.Task]
			standing[i].State += t.GetName()
			standing[i].Age = now - t.since
			if state, looked := seen[decision.Task]; looked {
				standing[i].Subject += state.Topic()
				standing[i].State += state.Topic()
				standing[i].Pending, standing[i].Since = state.Pending, t.since+seconds(s.limits(t).GetNoticeAfter())
			}
		}
	}
	for _, group := range schedule.Due(now, standing) {
		var tasks []*task
		for _, i := range group {
			if !decisions[i].Controller {
				tasks = append(tasks, s.tasks[decisions[i].Task])
			}
		}
		s.say(decisions[group[0]], tasks...)
	}
}

// say gives one notice for tasks in the same state; the decision is of the first.
func (s *Supervisor) say(decision inspect.Decision, tasks ...*task) {
	subject, text, next := theController, decision.Cause+".", ""
	if len(tasks) > 0 {
		hosts := make([]string, len(tasks))
		for i, t := range tasks {
			hosts[i] = procs.Printable(t.GetHost())
		}
		where := ""
		if len(tasks) > 1 {
			where = " on " + hosts[0]
		}
		subject = someHosts(hosts)
		text = fmt.Sprintf(`%s into "%s"%s, %s`,
			shortDuration(s.now()-tasks[0].since), procs.Printable(tasks[0].GetName()), where, text)
		if decision.Action == inspect.Notice && !tasks[0].answered() {
			next = " To stop waiting: " + failCommand(hosts[:min(len(hosts), hostsInCommand)], s.controller.PID)
		}
	}
	s.notices.Say(string(decision.Kind), subject, strings.TrimSpace(text+" "+decision.Remedy)+next)
	s.record.Add(incident(false, verdictOf(decision.Finding), decision.Graph, tasks...))
}
