package inspect

import (
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// controllerWatch is what is remembered of one spell without progress. Its times are idle times.
type controllerWatch struct {
	idle      time.Duration
	exiting   bool
	noticeDue bool
	retries   int
	next      time.Duration
	witnesses []procs.Witness
	before    *procs.Snapshot
	report    Report
}

func (in *Inspector) lookAtController(controller Controller, tasks []*watch) []Report {
	w := &in.controller
	if controller.Idle < w.idle || controller.Exiting != w.exiting {
		*w = controllerWatch{exiting: controller.Exiting}
	}
	w.idle = controller.Idle
	w.noticeDue = controller.NoticeAfter > 0 && w.idle >= controller.NoticeAfter
	// A fork that waits for the controller may close a cycle, which must not wait for a notice.
	asked := slices.ContainsFunc(tasks, func(t *watch) bool { return t.asking })
	changed := slices.ContainsFunc(w.witnesses, func(holds procs.Witness) bool { return !holds() })
	if (w.noticeDue || w.exiting || asked) && (w.idle >= w.next || changed) {
		if reports := in.examineController(controller, tasks); reports != nil {
			return reports
		}
	}
	if w.report.Action == None {
		return nil
	}
	return []Report{w.report}
}

// examineController renews the report on the controller. It returns those on any tasks that hold it up for good.
func (in *Inspector) examineController(controller Controller, tasks []*watch) []Report {
	w, s := &in.controller, in.newSurvey(&in.table, controller)
	if s == nil {
		return nil
	}
	judge := s.judgeController(w.before, w.exiting)
	v := judge.Now.Vertices[controller.PID]
	if v == nil {
		return nil
	}
	first := w.before == nil
	w.before, w.next = &s.Snapshot, w.idle+min(w.idle, longestPause)
	if controller.NoticeAfter > 0 && !w.noticeDue {
		w.next = min(w.next, controller.NoticeAfter)
	}
	if w.exiting {
		in.decideOnExit(judge.ExitingController(controller.PID, controller.Threads), v)
		w.next = min(w.next, w.idle+s.alarms[controller.PID])
		return nil
	}
	switch ruling := judge.Controller(controller.PID); {
	case ruling.Certainty == verdict.Proven && in.closeInheritedEnds(ruling):
		w.next = w.idle
	case ruling.Certainty == verdict.Proven:
		return in.breakCycle(ruling, v, tasks)
	case first || ruling.Stuck || ruling.Kind == verdict.LeakedPipe && w.retry():
		w.next = w.idle // what merely happens to be under way is told apart by a second look
	case w.noticeDue:
		inFlight := slices.ContainsFunc(tasks, func(t *watch) bool { return !t.Answered })
		in.decideOnIdle(ruling, v, !inFlight || judge.MainThreadStill(controller.PID), inFlight)
	}
	return nil
}

// retry allows a few more looks at a cycle, whose proof needs every thread caught at rest twice running.
func (w *controllerWatch) retry() bool {
	w.retries++
	return w.retries%4 != 0
}

func (in *Inspector) breakCycle(ruling verdict.Ruling, v *waitgraph.Vertex, tasks []*watch) []Report {
	finding := in.seeController(ruling, v.ID, true).Finding
	var reports []Report
	for _, task := range tasks {
		if slices.Contains(ruling.Holders, task.PID) {
			report := Report{Finding: finding, Task: task.ID, Action: task.ending()}
			report.PID, report.Host = task.PID, procs.Printable(task.Host)
			reports = append(reports, report)
		}
	}
	return reports
}

func (in *Inspector) decideOnExit(ruling verdict.Ruling, v *waitgraph.Vertex) {
	w := &in.controller
	w.witnesses = signsOfChange(v)
	switch {
	case ruling.Certainty == verdict.Proven:
		in.reportOnController(ruling, v, Unblock)
	case ruling.Stuck:
		w.next = w.idle
	case w.noticeDue && w.report.Action == None:
		in.reportOnController(ruling, v, Notice)
	}
}

// decideOnIdle signals the controller for its stacks only if it is held up itself, and not if it waits for a slow task.
func (in *Inspector) decideOnIdle(ruling verdict.Ruling, v *waitgraph.Vertex, heldUp, inFlight bool) {
	mayAsk := ruling.Kind != verdict.Prompt && ruling.Kind != verdict.OutputBlocked && (heldUp || ruling.Kind != verdict.Waiting)
	in.controller.report = Report{}
	if ruling = in.seeController(ruling, v.ID, mayAsk); !inFlight || ruling.OwnWait() {
		in.controller.report = Report{Finding: ruling.Finding, Controller: true, Action: Notice}
	}
}

func (in *Inspector) reportOnController(ruling verdict.Ruling, v *waitgraph.Vertex, action Action) {
	in.controller.report = Report{Finding: in.seeController(ruling, v.ID, true).Finding, Controller: true, Action: action}
}
