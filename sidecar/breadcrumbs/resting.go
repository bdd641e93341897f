package breadcrumbs

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

// OwnStack is the real-time signal on which a thread writes its own stack, wherever it is.
const OwnStack = syscall.Signal(63)

// restingThreads gathers stacks from a process whose interpreter cannot answer, one thread at a time.
type restingThreads struct {
	id     procs.ID
	path   string
	limit  time.Time
	stacks map[int]pystack.Stacks // by thread; empty for one that runs no Python
}

// ask turns to those threads that have slept ever since they were listed, and reports whether all have answered by now.
func (r *restingThreads) ask(threads []procs.Schedule) bool {
	complete := true
	for _, thread := range threads {
		if _, answered := r.stacks[thread.TID]; !answered && !r.askOne(thread) {
			complete = false
		}
	}
	return complete
}

func (r *restingThreads) askOne(thread procs.Schedule) bool {
	before, err := os.Stat(r.path)
	if err != nil || time.Now().After(r.limit) || canAnswer(r.id, OwnStack) != nil {
		return false
	}
	if thread.State != procs.Sleeping || thread.Now() != thread || signalThread(r.id.PID, thread.TID, OwnStack) != nil {
		return false
	}
	// It has written all once it has run and sleeps again.
	for now := thread; (now == thread || now.State == procs.Running) && time.Now().Before(r.limit); now = thread.Now() {
		time.Sleep(time.Millisecond)
	}
	text, _ := readFrom(r.path, before.Size())
	r.stacks[thread.TID] = pystack.Parse(text)
	return true
}

// gathered is nil if no thread wrote anything.
func (r *restingThreads) gathered() pystack.Stacks {
	var others pystack.Stacks
	main := pystack.Stack{Thread: strconv.Itoa(r.id.PID)}
	for _, tid := range slices.Backward(slices.Sorted(maps.Keys(r.stacks))) {
		switch written := r.stacks[tid]; {
		case len(written) == 0:
		case tid == r.id.PID:
			main.Frames = written[0].Frames
		default:
			others = append(others, pystack.Stack{Thread: strconv.Itoa(tid), Frames: written[0].Frames})
		}
	}
	if others == nil && main.Frames == nil {
		return nil
	}
	return append(others, main)
}
