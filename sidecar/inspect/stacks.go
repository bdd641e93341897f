package inspect

import (
	"slices"
	"sync"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/verdict"
)

// freshest is the least time between two looks that only renew a task's progress.
const freshest = 2 * time.Second

// describe adds the details to each watch's finding. With mayAsk, a worker whose memory cannot be read is signalled.
func (s *inspection) describe(watches []*watch, mayAsk func(*watch) bool) {
	var asking sync.WaitGroup
	var jobs Jobs
	for _, w := range watches {
		if w.process.PID == 0 {
			w.tell(w.finding)
			continue
		}
		sight, err := pystack.Read(w.PID)
		if err == nil || !mayAsk(w) {
			w.tell(Inform(w.finding, sight, s.said[w.PID], &jobs))
			if w.detailed.Progress != "" || w.detailed.AsyncJob != "" {
				w.next = min(w.next, w.Age+max(w.Age/5, freshest))
			}
			continue
		}
		finding := w.finding
		asking.Go(func() {
			if w.stacksFor != finding.Cause {
				w.stacks, w.stacksErr = breadcrumbs.FetchStacks(s.dir, w.process)
				w.stacksFor = finding.Cause
			}
			w.tell(withSight(finding, pystack.Sight{Stacks: w.stacks}, w.stacksErr))
		})
	}
	asking.Wait()
}

// Inform adds to the finding on a worker what its Python and its breadcrumbs tell.
func Inform(finding verdict.Finding, sight pystack.Sight, said breadcrumbs.Breadcrumbs, jobs *Jobs) verdict.Finding {
	finding = finding.WithSight(sight)
	if finding.BlockedModule != 0 {
		module, _ := pystack.Read(finding.BlockedModule)
		finding = finding.WithModuleStacks(module.Stacks)
	}
	if said.Job != "" {
		finding = finding.WithJob(jobs.find(said.Job))
	}
	return finding
}

func (w *watch) tell(finding verdict.Finding) {
	w.detailed = finding
	w.detailed.Host = procs.Printable(w.Host)
}

// mayBeAsked spares a worker that is merely slow the signal. It also spares one that may await a signal of its
// own: if that came while ours was being handled, the wait would be restarted and Python would miss it.
func (w *watch) mayBeAsked() bool {
	ended := w.action == FailTask || w.action == EndWorker
	return ended || !w.mayAwaitSignal && (w.finding.Kind == verdict.Deadlock || w.finding.Kind == verdict.ExitBlocked)
}

// Stacks reads a guarded process's stacks, and signals it for them only where its memory cannot be read.
func Stacks(dir string, id procs.ID) (pystack.Stacks, error) {
	if sight, err := pystack.Read(id.PID); err == nil && id.Alive() {
		return sight.Stacks, nil
	}
	return breadcrumbs.FetchStacks(dir, id)
}

// seeController reads the controller's memory, and failing that asks it if it may.
func (in *Inspector) seeController(finding verdict.Finding, id procs.ID, mayAsk bool) verdict.Finding {
	sight, err := pystack.Read(id.PID)
	if err != nil && mayAsk {
		sight.Stacks, err = breadcrumbs.FetchStacks(in.dir, id)
	}
	return withSight(finding, sight, err)
}

func withSight(finding verdict.Finding, sight pystack.Sight, err error) verdict.Finding {
	if err != nil {
		finding.Evidence = append(slices.Clip(finding.Evidence), "no Python stacks: "+err.Error())
	}
	return finding.WithSight(sight)
}
