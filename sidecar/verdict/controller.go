package verdict

import (
	"fmt"
	"maps"
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// minPolls is how often a controller that waits for a result must have slept between two snapshots.
// It does so a thousand times a second by default.
const minPolls = 10

// Controller rules on a controller that is not known to have finished.
func (j *Judge) Controller(pid int) Finding {
	v := j.Now.Vertices[pid]
	if v == nil {
		return Gone(pid)
	}
	rules := []rule{j.outputBlocked, j.heldOpen, j.controllerPrompt}
	if !v.Guarded {
		rules = append(rules, j.controllerDeadEnd, j.resultLost)
	}
	return j.first(v, rules)
}

// ExitingController rules on a controller that has said that it only waits for the named threads.
func (j *Judge) ExitingController(pid int, threads []string) Finding {
	v := j.Now.Vertices[pid]
	if v == nil {
		return Gone(pid)
	}
	if finding, found := j.outputBlocked(v); found {
		return finding
	}
	return j.exitBlocked(v, threads)
}

// MainThreadStill reports whether the process's main thread has not run between the snapshots.
func (j *Judge) MainThreadStill(pid int) bool {
	v := j.Now.Vertices[pid]
	return v != nil && len(v.Threads) > 0 && j.threadStill(v, v.Threads[0])
}

// without judges the same snapshots as if the controller had none of the given threads.
func (j *Judge) without(v *waitgraph.Vertex, threads []int) (*Judge, *waitgraph.Vertex) {
	members, member := maps.Clone(j.members), v.Member
	member.Aside, member.Busy = slices.Concat(member.Aside, threads), false
	members[v.PID] = member
	var before *procs.Snapshot
	if j.before != nil {
		before = j.before.Snapshot
	}
	judge := NewJudge(before, j.Now.Snapshot, members)
	return judge, judge.Now.Vertices[v.PID]
}

// serviceThreads recognises the RPC host of 2.21 from outside: one thread that accepts
// connections, started by one that wakes every second.
func serviceThreads(v *waitgraph.Vertex) []int {
	for i, thread := range v.Threads {
		if i > 1 && thread.Wait.Call == procs.Accept {
			for _, starter := range slices.Backward(v.Threads[1:i]) {
				if starter.Wait.Ends() {
					return []int{starter.TID, thread.TID}
				}
			}
		}
	}
	return nil
}

func (j *Judge) controllerPrompt(v *waitgraph.Vertex) (Finding, bool) {
	for _, thread := range v.Threads {
		if waitgraph.ReadsTerminal(thread.Wait) && j.threadStill(v, thread) {
			view := v.Through(thread)
			finding := j.describePrompt(view, view)
			finding.Remedy, finding.Culprits = "Answer it on that terminal.", nil
			return finding, true
		}
	}
	return Finding{}, false
}

// controllerDeadEnd tells an exit from the middle of a play by the results thread, which reads a pipe.
func (j *Judge) controllerDeadEnd(v *waitgraph.Vertex) (Finding, bool) {
	narrow, controller := j.without(v, serviceThreads(v))
	if stuck, _ := narrow.proof(controller); !stuck {
		return Finding{}, false
	}
	threads := controller.Counted()
	if len(threads) > 1 && len(j.workers(j.Now)) == 0 && !slices.ContainsFunc(threads, func(t procs.Thread) bool { return t.Wait.Call != procs.Futex }) {
		return narrow.exitBlocked(controller, nil), true
	}
	finding, found := narrow.deadEnd(controller)
	if threads[0].Wait.Call == procs.Futex { // whether some other thread reads a pipe for good is beside the point
		finding.Certainty = Suspected
	}
	return finding, found && finding.Kind != Waiting
}

func (j *Judge) workers(graph *waitgraph.Graph) []*waitgraph.Vertex {
	var workers []*waitgraph.Vertex
	for _, pid := range graph.Snapshot.PIDs() {
		if v := graph.Vertices[pid]; v != nil && v.Role == waitgraph.Worker {
			workers = append(workers, v)
		}
	}
	return workers
}

// resultLost finds a controller that waits for a result while no worker is left to send one.
func (j *Judge) resultLost(v *waitgraph.Vertex) (Finding, bool) {
	then := j.earlier(v)
	if then == nil || len(v.Threads) < 2 || len(then.Threads) == 0 || then.Reaped != v.Reaped {
		return Finding{}, false
	}
	main, was := v.Threads[0], then.Threads[0]
	polls := main.Switches >= was.Switches+minPolls && (sleeps(main) || sleeps(was))
	// It shares the result queue's lock, which it takes to tell its own results thread to stop.
	queued := main.Wait.Call == procs.SharedFutex && !main.Wait.Timed && j.threadStill(v, main)
	listens := slices.ContainsFunc(v.Threads[1:], func(t procs.Thread) bool { return readsPipes(t.Wait) && j.threadStill(v, t) })
	workers := j.workers(j.Now)
	if !polls && !queued || !listens || len(workers) != len(j.workers(j.before)) || slices.ContainsFunc(workers, j.maySend) {
		return Finding{}, false
	}
	finding := j.describe(ResultLost, v, nil)
	finding.Cause, finding.WaitsOn = v.Title()+" waits for a result, but no worker is left to send one", "a result that cannot come"
	if len(workers) > 0 {
		finding.Cause = fmt.Sprintf("%s waits for a result, and its workers wait on a shared lock that no live one holds", v.Title())
		finding.Evidence = []string{"waiting on a lock shared between processes: " + titles(workers)}
	}
	finding.Evidence = append(finding.Evidence, "its main thread only waits, and its results thread has received nothing")
	finding.Remedy = "A worker died, or could not pickle its result; the run will not end by itself. Under forkguard that fails one task."
	finding.Culprits = append(pids(workers), v.PID)
	return finding, true
}

// sleeps allows for Python before 3.11, whose sleep looks like any select to one who cannot read its arguments.
func sleeps(thread procs.Thread) bool {
	return thread.Wait.Call == procs.Sleep || thread.Wait.Vague && thread.Wait.Timed
}

// maySend is false for a worker that waits only on locks, one of them shared with other processes.
func (j *Judge) maySend(worker *waitgraph.Vertex) bool {
	shared := false
	for _, thread := range worker.Threads {
		if thread.Wait.Timed || thread.Wait.Call != procs.Futex && thread.Wait.Call != procs.SharedFutex {
			return true
		}
		shared = shared || thread.Wait.Call == procs.SharedFutex
	}
	return !shared || len(worker.Children) > 0 || !j.still(worker)
}
