package inspect

import (
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	// glanceLimit is the longest that Explain waits. A read of /proc blocks for as long as
	// its process is stuck in a page fault or an exec, as on a dead file system.
	glanceLimit = 1500 * time.Millisecond
	// controllerPatience is how long a controller may be silent before it is worth explaining.
	controllerPatience = 2 * time.Second
)

// lastLook is what the last Look knew of a task.
type lastLook struct {
	holders []int
	leak    *verdict.Finding
	finding verdict.Finding // if it had a notice
}

// glance runs look with glanceTable, and gives false if that takes too long. Only one runs
// at a time, so that a stuck read holds one thread and not one for each refresh.
func (in *Inspector) glance[T any](look func(*procs.Table) T) (seen T, inTime bool) {
	limit, done := time.After(glanceLimit), make(chan T, 1)
	select {
	case in.glancing <- struct{}{}:
	case <-limit:
		return seen, false
	}
	go func() {
		defer func() { <-in.glancing }()
		done <- look(&in.glanceTable)
	}()
	select {
	case seen = <-done:
		return seen, true
	case <-limit:
		return seen, false
	}
}

// Explain says what each of tasks is waiting on now, in the same order. It signals nothing.
// If looking takes too long, it gives what the last Look knew.
func (in *Inspector) Explain(controller Controller, tasks []Task) []verdict.Finding {
	findings, inTime := in.glance(func(table *procs.Table) []verdict.Finding { return in.explain(table, controller, tasks, false) })
	if inTime {
		return findings
	}
	last := *in.lastLooks.Load()
	for _, task := range tasks {
		finding := last[watchKey{task.ID, task.PID}].finding
		if finding.Kind == "" {
			finding = verdict.Finding{Kind: verdict.Waiting, PID: task.PID, WaitsOn: "something unknown: /proc is slow to answer"}
		}
		findings = append(findings, finding)
	}
	return findings
}

// ExplainController returns nil unless the controller is held up by something else than its tasks. It signals nothing.
func (in *Inspector) ExplainController(controller Controller, inFlight bool) *verdict.Finding {
	if controller.Idle < controllerPatience {
		return nil
	}
	heldUp, _ := in.glance(func(table *procs.Table) *verdict.Finding {
		s := in.newInspection(table, controller)
		if s == nil {
			return nil
		}
		judge := s.judgeController(nil, controller.Exiting)
		finding := judge.Controller(controller.PID)
		if controller.Exiting {
			finding = judge.ExitingController(controller.PID, controller.Threads)
		}
		if finding = in.seeController(finding, s.controller, false); inFlight && !finding.OwnWait() {
			return nil
		}
		return &finding
	})
	return heldUp
}

// ExplainWithStacks is for tasks about to be failed, whose workers may be asked for their stacks.
func (in *Inspector) ExplainWithStacks(controller Controller, tasks []Task) []verdict.Finding {
	return in.explain(&procs.Table{}, controller, tasks, true)
}

// explain works on watches of its own, so that asking changes no verdict and waits for no Look.
func (in *Inspector) explain(table *procs.Table, controller Controller, tasks []Task, mayAsk bool) []verdict.Finding {
	if len(tasks) == 0 {
		return nil
	}
	last, watches := *in.lastLooks.Load(), make([]*watch, len(tasks))
	for i, task := range tasks {
		watches[i] = newWatch(task)
		watches[i].asked, watches[i].holders = true, last[watchKey{task.ID, task.PID}].holders
	}
	if s := in.newInspection(table, controller); s != nil {
		s.examine(watches)
		for _, w := range watches {
			// A leak whose reader happens to be awake is a leak still.
			if leak := last[watchKey{w.ID, w.PID}].leak; leak != nil && w.finding.Kind == verdict.Waiting {
				w.finding = *leak
			}
		}
		s.describe(watches, func(*watch) bool { return mayAsk })
	}
	findings := make([]verdict.Finding, len(watches))
	for i, w := range watches {
		findings[i] = w.detailed
	}
	return findings
}

// remember publishes what Explain needs of the watches.
func (in *Inspector) remember() {
	last := make(map[watchKey]lastLook, len(in.watches))
	for key, w := range in.watches {
		known := lastLook{holders: w.holders}
		if w.leak != nil {
			known.leak = new(w.finding)
		}
		if w.action != None {
			known.finding = w.detailed
		}
		last[key] = known
	}
	in.lastLooks.Store(&last)
}
