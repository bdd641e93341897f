package verdict

import (
	"testing"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// crowd is the densest graph that a run gives: every worker has inherited the lock that they all wait for.
func crowd(workers int) (*procs.Snapshot, map[int]waitgraph.Member) {
	snapshot, members := &procs.Snapshot{Processes: map[int]*procs.Process{}}, map[int]waitgraph.Member{}
	for pid := 2; pid < workers+2; pid++ {
		wait := procs.Wait{Call: procs.Flock, Files: []procs.File{{FD: 9, Target: "/journal"}}}
		snapshot.Processes[pid] = &procs.Process{
			PID: pid, State: procs.Sleeping, Searched: true,
			Threads: []procs.Thread{{TID: pid, State: procs.Sleeping, Wait: wait}},
			Holds:   []procs.File{{FD: 5, Target: "/journal", Lock: procs.Flock}},
		}
		members[pid] = waitgraph.Member{Role: waitgraph.Worker, Guarded: true, Inherited: []int{5}}
	}
	return snapshot, members
}

func TestWorkersThatAreAllLostAreAllEndedAtOnce(t *testing.T) {
	snapshot, members := crowd(20)
	judge := NewJudge(snapshot, snapshot, members)
	for pid := range members {
		if finding := judge.Worker(pid); finding.Kind != LeakedLock || finding.Certainty != Proven || finding.Spared {
			t.Errorf("got %+v", finding)
		}
	}
}

func BenchmarkCrowd(b *testing.B) {
	snapshot, members := crowd(200)
	for b.Loop() {
		judge := NewJudge(snapshot, snapshot, members)
		for pid := range members {
			judge.Worker(pid)
		}
	}
}
