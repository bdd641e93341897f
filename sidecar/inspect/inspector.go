package inspect

import (
	"slices"
	"sync"
	"time"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// tableLife bounds how long a pid that was used again can go unnoticed in the family tree.
const tableLife = time.Minute

// Inspector holds one run's state. Its methods may be called from several goroutines; they
// read /proc and may wait for stacks, so keep them off the event loop.
type Inspector struct {
	dir string

	mu         sync.Mutex // guards the rest
	table      procs.Table
	watches    map[watchKey]*watch
	controller controllerWatch
}

type watchKey struct {
	task uint32
	pid  int
}

// New returns an inspector for the run whose notes are in dir.
func New(dir string) *Inspector { return &Inspector{dir: dir, watches: map[watchKey]*watch{}} }

// Look returns every finding that stands now, again on each call for as long as it stands.
func (in *Inspector) Look(controller Controller, tasks []Task) []Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	watches := in.follow(tasks)
	var due []*watch
	for _, w := range watches {
		if w.due() {
			due = append(due, w)
		}
	}
	if len(due) > 0 {
		if survey := in.newSurvey(controller); survey != nil {
			survey.examine(due)
			in.addStacks(due)
		}
	}
	var reports []Report
	for _, w := range watches {
		if w.action != None {
			reports = append(reports, Report{Finding: w.finding(), Task: w.ID, Action: w.action})
		}
	}
	if slices.ContainsFunc(due, func(w *watch) bool { return w.asking }) {
		in.controller.next = 0
	}
	return append(reports, in.lookAtController(controller, watches)...)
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

// Explain says what each of tasks is waiting on now, in the same order. It signals nothing.
func (in *Inspector) Explain(controller Controller, tasks []Task) []verdict.Finding {
	return findings(in.explain(controller, tasks))
}

// ExplainWithStacks is Explain with Python stacks and the plugin at fault, for tasks about to be failed.
func (in *Inspector) ExplainWithStacks(controller Controller, tasks []Task) []verdict.Finding {
	watches := in.explain(controller, tasks)
	in.fetchStacks(watches)
	return findings(watches)
}

// explain works on watches of its own, so that asking changes no verdict.
func (in *Inspector) explain(controller Controller, tasks []Task) []*watch {
	if len(tasks) == 0 {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	watches := make([]*watch, len(tasks))
	for i, task := range tasks {
		watches[i] = newWatch(task)
		watches[i].asked = true
		if known := in.watches[watchKey{task.ID, task.PID}]; known != nil {
			watches[i].holders = known.holders
		}
	}
	if survey := in.newSurvey(controller); survey != nil {
		survey.examine(watches)
	}
	for _, w := range watches {
		// A leak whose reader happens to be awake is a leak still.
		if known := in.watches[watchKey{w.ID, w.PID}]; known != nil && known.leak != nil && w.ruling.Kind == verdict.Waiting {
			w.ruling = known.ruling
		}
	}
	return watches
}

func findings(watches []*watch) []verdict.Finding {
	found := make([]verdict.Finding, len(watches))
	for i, w := range watches {
		found[i] = w.finding()
	}
	return found
}

func (in *Inspector) addStacks(watches []*watch) {
	var wanting []*watch
	for _, w := range watches {
		if w.wantsStacks() {
			wanting = append(wanting, w)
		}
	}
	in.fetchStacks(wanting)
}

func (in *Inspector) fetchStacks(watches []*watch) {
	var group sync.WaitGroup
	for _, w := range watches {
		if w.process.PID != 0 {
			group.Go(func() {
				w.stacks, w.stacksErr = notes.FetchStacks(in.dir, w.process)
				w.stacksFor = w.ruling.Cause
			})
		}
	}
	group.Wait()
}

// freshTable returns nil if processes cannot be listed, as when descriptors have run out.
func (in *Inspector) freshTable() *procs.Table {
	in.table.Expire(tableLife)
	if in.table.Refresh() != nil {
		return nil
	}
	return &in.table
}
