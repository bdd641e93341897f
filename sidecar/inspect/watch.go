package inspect

import (
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/verdict"
)

const (
	// firstLook lets most tasks end unseen.
	firstLook = 400 * time.Millisecond
	// longestPause is the most time between two full looks while a task's rechecks hold.
	longestPause = time.Minute
)

// watch is what is remembered of one task. Its times are the task's ages, a clock that stops
// with the run.
type watch struct {
	Task
	process        procs.ID
	mayAwaitSignal bool
	asked          bool // an operator or a deadline wants a description, due or not
	answered       time.Duration

	// The task gets a full look at next, or as soon as a recheck fails.
	next      time.Duration
	rechecks  []procs.Recheck
	untouched procs.Recheck
	noticed   bool            // a notice was due at the last look
	holders   []int           // outside processes that it waited on at the last look
	stuckIn   *procs.Snapshot // the last look, if that showed no way on
	leak      *leakClock
	asking    bool // it is a fork that was last seen waiting on a socket, which may be the controller's

	finding  verdict.Finding
	action   Action
	detailed verdict.Finding // the finding with its stacks and host, while there is an action
	// What the worker wrote when asked, where its memory cannot be read.
	stacks    pystack.Stacks
	stacksErr error
	stacksFor string // the cause that the stacks were fetched for
}

func newWatch(task Task) *watch {
	w := &watch{Task: task, next: firstLook, finding: verdict.Gone(task.PID)}
	w.tell(w.finding)
	return w
}

func (w *watch) update(task Task) {
	if task.Answered && w.answered == 0 {
		// A worker that has answered is as a rule idle or gone a moment later.
		w.answered, w.next = task.Age, task.Age+firstLook
		w.rechecks, w.untouched, w.stuckIn, w.leak, w.action = nil, nil, nil, nil, None
	}
	w.Task = task
}

func (w *watch) due() bool {
	if w.Age >= w.next && w.untouched != nil && w.noticeDue() == w.noticed && w.untouched() {
		w.putOff()
	}
	return w.Age >= w.next || slices.ContainsFunc(w.rechecks, func(holds procs.Recheck) bool { return !holds() })
}

func (w *watch) noticeAt() time.Duration { return w.answered + w.NoticeAfter }

func (w *watch) noticeDue() bool { return w.NoticeAfter > 0 && w.Age >= w.noticeAt() }

// rest ends a full look. If untouched is not nil, no other is needed for as long as that holds.
func (w *watch) rest(rechecks []procs.Recheck, untouched procs.Recheck) {
	w.rechecks, w.untouched, w.noticed = rechecks, untouched, w.noticeDue()
	w.putOff()
}

// putOff waits for as long again as the task has run.
func (w *watch) putOff() {
	w.next = w.Age + min(max(w.Age, Interval), longestPause)
	if w.NoticeAfter > 0 && !w.noticeDue() {
		w.next = min(w.next, w.noticeAt())
	}
}

func (w *watch) lookWithin(pause time.Duration) { w.next, w.untouched = min(w.next, w.Age+pause), nil }

// decide takes a new finding, and sets the action.
func (w *watch) decide(finding verdict.Finding) {
	switch {
	case finding.Leak != nil:
		w.leak = w.leak.advance(finding.Leak, w.Age)
	case w.leak.outlives(finding):
		w.lookWithin(0)
		return
	default:
		w.leak = nil
	}
	w.finding, w.action = finding, None
	switch {
	case finding.Certainty == verdict.Proven && !finding.Spared:
		w.action = w.ending()
	case w.leak != nil:
		w.decideOnLeak()
	case finding.Stuck && !finding.Spared: // the next look will prove it or clear it
	case w.noticeDue() && finding.Kind != verdict.WorkerStopped:
		w.action = Notice
	}
}

func (w *watch) ending() Action {
	if w.Answered {
		return EndWorker
	}
	return FailTask
}
