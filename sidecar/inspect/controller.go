package inspect

import (
	"slices"
	"time"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// controllerWatch is what is remembered of one spell without progress. Its times are idle times.
type controllerWatch struct {
	idle      time.Duration
	exiting   bool
	next      time.Duration
	witnesses []procs.Witness
	before    *procs.Snapshot
	report    Report
}

func (in *Inspector) lookAtController(controller Controller, tasks []Task) Report {
	w := &in.controller
	if controller.Idle < w.idle || controller.Exiting != w.exiting {
		*w = controllerWatch{exiting: controller.Exiting}
	}
	w.idle = controller.Idle
	noticeDue := controller.NoticeAfter > 0 && w.idle >= controller.NoticeAfter
	changed := slices.ContainsFunc(w.witnesses, func(holds procs.Witness) bool { return !holds() })
	if !noticeDue && !w.exiting || w.idle < w.next && !changed {
		return w.report
	}
	s := in.newSurvey(controller)
	if s == nil {
		return w.report
	}
	judge := s.examineController(w.before, w.exiting)
	v := judge.Now.Vertices[controller.PID]
	if v == nil {
		return Report{}
	}
	first := w.before == nil
	w.before, w.next = &s.Snapshot, w.idle+min(w.idle, longestPause)
	switch {
	case w.exiting:
		in.decideOnExit(judge.ExitingController(controller.PID, controller.Threads), v, controller)
		w.next = min(w.next, w.idle+s.alarms[controller.PID])
	case first: // a write or a callback that happens to be under way is told apart by a second look
		w.next = w.idle
	default:
		inFlight := slices.ContainsFunc(tasks, func(t Task) bool { return !t.Answered })
		in.decideOnIdle(judge.Controller(controller.PID), v, !inFlight || judge.MainThreadStill(controller.PID), inFlight)
	}
	return w.report
}

// examineController leaves out the workers and the sidecar, unless they hold what the controller waits on.
func (s *survey) examineController(before *procs.Snapshot, exiting bool) *verdict.Judge {
	if controller := s.Add(s.controller.PID); controller != nil {
		for _, child := range controller.Children {
			if s.members[child].Role == waitgraph.Bystander {
				s.AddTree(child)
			}
		}
	}
	pids := s.PIDs()
	s.Search(pids)
	judge := s.judge(before)
	v := judge.Now.Vertices[s.controller.PID]
	heldUp := func(t procs.Thread) bool {
		return !t.Wait.Open() && t.Wait.Call != procs.Futex || slices.ContainsFunc(t.Wait.Files, func(f procs.File) bool { return f.IsPipe() && f.Write })
	}
	onFiles := func(v *waitgraph.Vertex) bool {
		return slices.ContainsFunc(v.Counted(), func(t procs.Thread) bool { return len(t.Wait.Files) > 0 })
	}
	if v != nil && (slices.ContainsFunc(v.Counted(), heldUp) || exiting && v.Stuck && slices.ContainsFunc(v.Helpers(), onFiles)) {
		s.SearchMachine(pids, s.controller)
		judge = s.judge(before)
	}
	return judge
}

func (in *Inspector) decideOnExit(ruling verdict.Ruling, v *waitgraph.Vertex, controller Controller) {
	w := &in.controller
	w.witnesses = signsOfChange(v)
	switch {
	case ruling.Certainty == verdict.Proven:
		in.reportOnController(ruling, v, Unblock)
	case ruling.Stuck:
		w.next = w.idle
	case controller.NoticeAfter > 0 && w.idle >= controller.NoticeAfter:
		if w.report.Action == None {
			in.reportOnController(ruling, v, Notice)
		}
	case controller.NoticeAfter > 0:
		w.next = min(w.next, controller.NoticeAfter)
	}
}

// decideOnIdle asks for stacks only if the controller itself is held up, and not if it waits for a slow task.
func (in *Inspector) decideOnIdle(ruling verdict.Ruling, v *waitgraph.Vertex, heldUp, inFlight bool) {
	w := &in.controller
	w.report = Report{}
	switch ruling.Kind {
	case verdict.Prompt: // the question is on the user's screen
	case verdict.OutputBlocked:
		w.report = Report{Finding: ruling.Finding, Controller: true, Action: Notice}
	case verdict.Waiting:
		if heldUp {
			in.reportOnController(ruling, v, Notice)
		}
		if inFlight && w.report.Kind == verdict.Waiting {
			w.report = Report{} // the tasks have notices of their own
		}
	default:
		in.reportOnController(ruling, v, Notice)
	}
}

func (in *Inspector) reportOnController(ruling verdict.Ruling, v *waitgraph.Vertex, action Action) {
	stacks, err := notes.FetchStacks(in.dir, v.ID)
	in.controller.report = Report{Finding: withStacks(ruling, stacks, err).Finding, Controller: true, Action: action}
}
