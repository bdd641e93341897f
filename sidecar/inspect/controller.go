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
	rechecks  []procs.Recheck
	before    *procs.Snapshot
	decision  Decision
}

func (in *Inspector) lookAtController(controller Controller, tasks []*watch) []Decision {
	w := &in.controller
	if controller.Idle < w.idle || controller.Exiting != w.exiting {
		*w = controllerWatch{exiting: controller.Exiting}
	}
	w.idle = controller.Idle
	w.noticeDue = controller.NoticeAfter > 0 && w.idle >= controller.NoticeAfter
	// A fork that waits for the controller may close a cycle, which must not wait for a notice.
	asked := slices.ContainsFunc(tasks, func(t *watch) bool { return t.asking })
	changed := slices.ContainsFunc(w.rechecks, func(holds procs.Recheck) bool { return !holds() })
	if (w.noticeDue || w.exiting || asked) && (w.idle >= w.next || changed) {
		if decisions := in.examineController(controller, tasks); decisions != nil {
			return decisions
		}
	}
	if w.decision.Action == None {
		return nil
	}
	return []Decision{w.decision}
}

// examineController renews the decision on the controller. It returns those on any tasks that hold it up for good.
func (in *Inspector) examineController(controller Controller, tasks []*watch) []Decision {
	w, s := &in.controller, in.newInspection(&in.table, controller)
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
	switch finding := judge.Controller(controller.PID); {
	case finding.Certainty == verdict.Proven && in.closeInheritedEnds(finding):
		w.next = w.idle
	case finding.Certainty == verdict.Proven:
		return in.breakCycle(finding, v, tasks)
	case first || finding.Stuck || finding.Kind == verdict.LeakedPipe && w.retry():
		w.next = w.idle // what merely happens to be under way is told apart by a second look
	case w.noticeDue:
		inFlight := slices.ContainsFunc(tasks, func(t *watch) bool { return !t.Answered })
		in.decideOnIdle(finding, v, !inFlight || judge.MainThreadStill(controller.PID), inFlight)
	}
	return nil
}

// retry allows a few more looks at a cycle, whose proof needs every thread caught at rest twice running.
func (w *controllerWatch) retry() bool {
	w.retries++
	return w.retries%4 != 0
}

func (in *Inspector) breakCycle(finding verdict.Finding, v *waitgraph.Vertex, tasks []*watch) []Decision {
	finding = in.seeController(finding, v.ID, true)
	var decisions []Decision
	for _, task := range tasks {
		if slices.Contains(finding.Holders, task.PID) {
			decision := Decision{Finding: finding, Task: task.ID, Action: task.ending()}
			decision.PID, decision.Host = task.PID, procs.Printable(task.Host)
			decisions = append(decisions, decision)
		}
	}
	return decisions
}

func (in *Inspector) decideOnExit(finding verdict.Finding, v *waitgraph.Vertex) {
	w := &in.controller
	w.rechecks = signsOfChange(v)
	switch {
	case finding.Certainty == verdict.Proven:
		in.decideOnController(finding, v, Unblock)
	case finding.Stuck:
		w.next = w.idle
	case w.noticeDue && w.decision.Action == None:
		in.decideOnController(finding, v, Notice)
	}
}

// decideOnIdle signals the controller for its stacks only if it is held up itself, and not if it waits for a slow task.
func (in *Inspector) decideOnIdle(finding verdict.Finding, v *waitgraph.Vertex, heldUp, inFlight bool) {
	mayAsk := finding.Kind != verdict.Prompt && finding.Kind != verdict.OutputBlocked && (heldUp || finding.Kind != verdict.Waiting)
	in.controller.decision = Decision{}
	if finding = in.seeController(finding, v.ID, mayAsk); !inFlight || finding.OwnWait() {
		in.controller.decision = Decision{Finding: finding, Controller: true, Action: Notice}
	}
}

func (in *Inspector) decideOnController(finding verdict.Finding, v *waitgraph.Vertex, action Action) {
	in.controller.decision = Decision{Finding: in.seeController(finding, v.ID, true), Controller: true, Action: action}
}
