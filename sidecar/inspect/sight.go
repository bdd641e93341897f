package inspect

import (
	"slices"
	"sync"
	"time"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/verdict"
)

// freshest is the least time between two looks that only renew a task's progress.
const freshest = 2 * time.Second

// describe turns each watch's ruling into its finding. With mayAsk, a worker whose memory cannot be read is signalled.
func (s *survey) describe(watches []*watch, mayAsk func(*watch) bool) {
	var asking sync.WaitGroup
	var jobs Jobs
	for _, w := range watches {
		if w.process.PID == 0 {
			w.tell(w.ruling)
			continue
		}
		sight, err := pystack.Read(w.PID)
		if err == nil || !mayAsk(w) {
			w.tell(Inform(w.ruling, sight, s.said[w.PID], &jobs))
			if w.finding.Progress != "" || w.finding.AsyncJob != "" {
				w.next = min(w.next, w.Age+max(w.Age/5, freshest))
			}
			continue
		}
		ruling := w.ruling
		asking.Go(func() {
			if w.stacksFor != ruling.Cause {
				w.stacks, w.stacksErr = notes.FetchStacks(s.dir, w.process)
				w.stacksFor = ruling.Cause
			}
			w.tell(withSight(ruling, pystack.Sight{Stacks: w.stacks}, w.stacksErr))
		})
	}
	asking.Wait()
}

// Inform adds to the ruling on a worker what its Python and its notes tell.
func Inform(ruling verdict.Ruling, sight pystack.Sight, said notes.Notes, jobs *Jobs) verdict.Ruling {
	ruling = ruling.WithSight(sight)
	if ruling.BlockedModule != 0 {
		module, _ := pystack.Read(ruling.BlockedModule)
		ruling = ruling.WithModuleStacks(module.Stacks)
	}
	if said.Job != "" {
		ruling = ruling.WithJob(jobs.find(said.Job))
	}
	return ruling
}

func (w *watch) tell(ruling verdict.Ruling) {
	w.finding = ruling.Finding
	w.finding.Host = procs.Printable(w.Host)
}

// mayBeAsked spares a worker that is merely slow the signal. It also spares one that may await a signal of its
// own: if that came while ours was being handled, the wait would be restarted and Python would miss it.
func (w *watch) mayBeAsked() bool {
	ended := w.action == FailTask || w.action == EndWorker
	return ended || !w.mayAwaitSignal && (w.ruling.Kind == verdict.Deadlock || w.ruling.Kind == verdict.ExitBlocked)
}

// Stacks reads a guarded process's stacks, and signals it for them only where its memory cannot be read.
func Stacks(dir string, id procs.ID) (notes.Stacks, error) {
	if sight, err := pystack.Read(id.PID); err == nil && id.Alive() {
		return sight.Stacks, nil
	}
	return notes.FetchStacks(dir, id)
}

// seeController reads the controller's memory, and failing that asks it if it may.
func (in *Inspector) seeController(ruling verdict.Ruling, id procs.ID, mayAsk bool) verdict.Ruling {
	sight, err := pystack.Read(id.PID)
	if err != nil && mayAsk {
		sight.Stacks, err = notes.FetchStacks(in.dir, id)
	}
	return withSight(ruling, sight, err)
}

func withSight(ruling verdict.Ruling, sight pystack.Sight, err error) verdict.Ruling {
	if err != nil {
		ruling.Evidence = append(slices.Clip(ruling.Evidence), "no Python stacks: "+err.Error())
	}
	return ruling.WithSight(sight)
}
