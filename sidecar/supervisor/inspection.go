package supervisor

import (
	"fmt"
	"strings"

	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
)

// theController stands for the host in a notice about no task.
const theController = "controller"

// inspectionStep returns the step that has the run inspected, without the lock, and acts
// on the findings.
func (s *Supervisor) inspectionStep() func() {
	var board noticeSchedule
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
		reports := s.inspector.Look(controller, tasks)
		s.update(func() {
			s.announce(&board, s.act(s.addCommandViews(reports, seen), &unblocked), seen)
		})
	}
}

// act carries out the reports' actions, and returns those that ask for a notice.
func (s *Supervisor) act(reports []inspect.Report, unblocked *bool) (standing []inspect.Report) {
	for _, report := range reports {
		t := s.tasks[report.Task]
		if !report.Controller && (t == nil || !t.open()) {
			continue
		}
		switch report.Action {
		case inspect.None:
		case inspect.Notice:
			standing = append(standing, report)
		case inspect.FailTask:
			s.condemn(t, &sentence{verdictOf(report.Finding), report.Graph})
		case inspect.EndWorker:
			s.say(report, t) // no failed result will tell of it
			s.condemn(t, &sentence{verdictOf(report.Finding), report.Graph})
		case inspect.Unblock:
			if !*unblocked {
				*unblocked = true
				s.say(report)
				s.orders.put(&plugin.Order{What: &plugin.Order_Unblock{Unblock: &plugin.Unblock{}}})
			}
		}
	}
	return standing
}

func (s *Supervisor) announce(board *noticeSchedule, reports []inspect.Report, seen map[uint32]remote.State) {
	now := s.now()
	standing := make([]noticeCandidate, len(reports))
	for i, report := range reports {
		standing[i] = noticeCandidate{
			Subject: fmt.Sprintln(report.Controller, report.Task, report.Kind),
			State:   fmt.Sprintln(report.Controller, report.Kind, report.WaitsOn),
			Age:     now - s.lastEvent,
		}
		if !report.Controller {
			t := s.tasks[report.Task]
			standing[i].State += t.GetName()
			standing[i].Age = now - t.since
			if state, looked := seen[report.Task]; looked {
				standing[i].Subject += state.Topic()
				standing[i].State += state.Topic()
				standing[i].Pending, standing[i].Since = state.Pending, t.since+seconds(s.limits(t).GetNoticeAfter())
			}
		}
	}
	for _, group := range board.Due(now, standing) {
		var tasks []*task
		for _, i := range group {
			if !reports[i].Controller {
				tasks = append(tasks, s.tasks[reports[i].Task])
			}
		}
		s.say(reports[group[0]], tasks...)
	}
}

// say gives one notice for tasks in the same state; the report is of the first.
func (s *Supervisor) say(report inspect.Report, tasks ...*task) {
	subject, text, next := theController, report.Cause+".", ""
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
		if report.Action == inspect.Notice && !tasks[0].answered() {
			next = " To stop waiting: " + failCommand(hosts[:min(len(hosts), hostsInCommand)], s.controller.PID)
		}
	}
	s.notices.Say(string(report.Kind), subject, strings.TrimSpace(text+" "+report.Remedy)+next)
	s.record.Add(incident(false, &sentence{verdictOf(report.Finding), report.Graph}, tasks...))
}
