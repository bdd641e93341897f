package verdict

import (
	"fmt"
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// heldOpen finds a callback that waits for a helper, which in turn waits for the end of a pipe
// that only workers still hold: they inherited it when they were forked. That is a delay
// while they can finish, and for good once they need the thread that runs the callback.
func (j *Judge) heldOpen(v *waitgraph.Vertex) (Finding, bool) {
	for _, thread := range v.Threads {
		link, found := j.helperHeldOpen(v, thread)
		if !found || !j.threadStill(v, thread) || !j.still(link.From) {
			continue
		}
		narrow, controller := j, v
		if idle, known := j.idleThreads(v, thread); known {
			narrow, controller = j.without(v, idle)
		}
		finding := narrow.leakedEnd(controller.Through(thread), narrow.Now.Vertices[link.From.PID].Waits()[0])
		finding.Cause = fmt.Sprintf("%s waits for %s, and %s", v.Title(), link.From.Title(), finding.Cause)
		// The helper ends at once, the callback returns, and no task is lost.
		finding.Culprits, finding.Stuck = []int{link.From.PID}, beyondDoubt(controller)
		for _, held := range link.From.Waits() {
			finding.Holders = append(finding.Holders, held.To.PID)
		}
		if stuck, doubts := narrow.proof(controller); stuck {
			finding.Evidence = append(finding.Evidence, "the worker in turn waits for the controller, which the callback holds up")
			narrow.settle(&finding, doubts)
		} else {
			finding.admit(v.Through(thread))
		}
		return finding, true
	}
	return Finding{}, false
}

// idleThreads returns the controller's threads that wake by themselves only to find nothing to do.
// It gives false if one of them may be at work for a worker.
func (j *Judge) idleThreads(v *waitgraph.Vertex, blocked procs.Thread) ([]int, bool) {
	idle := serviceThreads(v)
	// The main thread never reads results, and cannot close what the controller does not hold.
	if main := v.Threads[0]; main.TID != blocked.TID && main.Wait.Ends() {
		idle = append(idle, main.TID)
	}
	if !v.Guarded {
		return idle, true
	}
	// A guarded worker waits for answers, which these threads do give. At rest, the shim's
	// thread polls its sockets, and the main thread naps on a lock.
	for _, sight := range []*waitgraph.Vertex{v, j.earlier(v)} {
		if sight != nil && slices.ContainsFunc(sight.Threads, func(t procs.Thread) bool {
			return slices.Contains(v.Aside, t.TID) && t.Wait.Call != procs.Transfer ||
				t.TID == v.PID && t.TID != blocked.TID && t.Wait.Call != procs.Futex
		}) {
			return nil, false
		}
	}
	return idle, true
}

func (j *Judge) helperHeldOpen(v *waitgraph.Vertex, thread procs.Thread) (waitgraph.Link, bool) {
	if thread.Wait.Call != procs.Reap && thread.Wait.Call != procs.Transfer && thread.Wait.Call != procs.Unseen {
		return waitgraph.Link{}, false
	}
	helpers := v.Through(thread).Awaited()
	if thread.Wait.Call == procs.Unseen {
		helpers = v.Helpers()
	}
	for _, helper := range helpers {
		links := helper.Waits()
		byWorkers := len(links) > 0 && !slices.ContainsFunc(links, func(l waitgraph.Link) bool { return !j.inheritedPipe(l) })
		if helper.Role == waitgraph.Bystander && byWorkers && j.Now.Below(helper, v) {
			return links[0], true
		}
	}
	return waitgraph.Link{}, false
}
