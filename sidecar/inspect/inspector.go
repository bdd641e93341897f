package inspect

import (
	"slices"
	"sync/atomic"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// tableLife bounds how long a pid that was used again can go unnoticed in the family tree.
const tableLife = time.Minute

// Inspector holds one run's state. Its methods read /proc, which can block, so keep them off the
// event loop. Look must be called from one goroutine; the others share no lock with it.
type Inspector struct {
	dir       string
	lastLooks atomic.Pointer[map[watchKey]lastLook] // never changed once stored

	// These belong to Look.
	table       procs.Table
	watches     map[watchKey]*watch
	controller  controllerWatch
	toldToClose map[verdict.PipeEnd]bool

	glancing    chan struct{} // full while Explain uses glanceTable
	glanceTable procs.Table
}

type watchKey struct {
	task uint32
	pid  int
}

// New returns an inspector for the run whose breadcrumbs are in dir.
func New(dir string) *Inspector {
	in := &Inspector{dir: dir, toldToClose: map[verdict.PipeEnd]bool{}, glancing: make(chan struct{}, 1)}
	in.remember()
	return in
}

// Look returns every finding that stands now, again on each call for as long as it stands.
func (in *Inspector) Look(controller Controller, tasks []Task) []Decision {
	watches := in.follow(tasks)
	in.remember()
	var due []*watch
	for _, w := range watches {
		if w.due() {
			due = append(due, w)
		}
	}
	if len(due) > 0 {
		if s := in.newInspection(&in.table, controller); s != nil {
			s.examine(due)
			for _, w := range due {
				if w.action == FailTask && in.closeInheritedEnds(w.finding) {
					w.action = None // it is looked at again, as is every worker that was stuck
				}
			}
			s.describe(slices.DeleteFunc(slices.Clone(due), func(w *watch) bool { return w.action == None }), (*watch).mayBeAsked)
			in.remember()
		}
	}
	var decisions []Decision
	for _, w := range watches {
		if w.action != None {
			decisions = append(decisions, Decision{Finding: w.detailed, Task: w.ID, Action: w.action})
		}
	}
	if slices.ContainsFunc(due, func(w *watch) bool { return w.asking }) {
		in.controller.next = 0
	}
	return append(decisions, in.lookAtController(controller, watches)...)
}

// follow returns the watch of each task, and forgets the tasks that are over.
func (in *Inspector) follow(tasks []Task) []*watch {
	watches, kept := make([]*watch, len(tasks)), make(map[watchKey]*watch, len(tasks))
	for i, task := range tasks {
		key := watchKey{task.ID, task.PID}
		if watches[i] = in.watches[key]; watches[i] == nil {
			watches[i] = newWatch(task)
		}
		watches[i].update(task)
		kept[key] = watches[i]
	}
	in.watches = kept
	return watches
}
