package verdict

import (
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// The kinds that only a look at a task's target gives.
const (
	UninterruptibleIO Kind = "uninterruptible-io"
	LockWait          Kind = "lock-wait"
	PeerSilent        Kind = "peer-silent"
)

// Command rules on a task's command, in snapshots of the machine that it runs on.
func (j *Judge) Command(pid int) Ruling {
	v := j.Now.Vertices[pid]
	if v == nil {
		return Gone(pid)
	}
	return j.first(v, []rule{j.uninterruptible, j.lockWait, j.prompt, j.orphanLeak})
}

// lasting returns a descendant of v that passes test in both snapshots, and has used no CPU between them.
func (j *Judge) lasting(v *waitgraph.Vertex, test func(*waitgraph.Vertex) bool) *waitgraph.Vertex {
	for _, process := range j.Now.Snapshot.Tree(v.PID) {
		if now := j.Now.Vertices[process.PID]; now != nil && test(now) {
			if then := j.earlier(now); then != nil && test(then) && then.CPU == now.CPU {
				return now
			}
		}
	}
	return nil
}

func (j *Judge) uninterruptible(v *waitgraph.Vertex) (Ruling, bool) {
	found := j.lasting(v, func(v *waitgraph.Vertex) bool { return v.State == procs.Uninterruptible })
	if found == nil {
		return Ruling{}, false
	}
	ruling := j.describe(UninterruptibleIO, v, found)
	ruling.Cause, ruling.WaitsOn = found.Title()+" is in uninterruptible I/O", found.Label()+", which is in uninterruptible I/O"
	ruling.Remedy = "Check the machine's disks and network file systems: as a rule no signal ends this wait."
	return ruling, true
}

func (j *Judge) lockWait(v *waitgraph.Vertex) (Ruling, bool) {
	found := j.lasting(v, func(v *waitgraph.Vertex) bool {
		return slices.ContainsFunc(v.Leads, func(t procs.Thread) bool { return t.Wait.Call == procs.Flock || t.Wait.Call == procs.RecordLock })
	})
	if found == nil {
		return Ruling{}, false
	}
	ruling := j.describe(LockWait, v, found)
	ruling.Cause = found.Title() + " waits for a file lock whose holder cannot be seen"
	if links := found.Waits(); len(links) > 0 {
		ruling.Cause, ruling.Culprits = links[0].String(), []int{links[0].To.PID}
	}
	ruling.Remedy = "Let the lock's holder finish, or end it."
	return ruling, true
}
