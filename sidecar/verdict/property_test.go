package verdict

import (
	"encoding/json"
	"testing"

	"forkguard/sidecar/waitgraph"
)

const worlds = 5000

// findings returns the finding on each worker of the world, as a task in flight and as an answered one.
func (w world) findings(judge *Judge) (findings []Finding) {
	for _, a := range w.actors {
		if a.role == waitgraph.Worker {
			findings = append(findings, judge.Worker(a.PID), judge.AnsweredWorker(a.PID))
		}
	}
	return findings
}

func checkSound(t *testing.T, seed uint64) []Finding {
	w := generate(seed)
	moved := w.play()
	judge := NewJudge(w.observe(1), w.observe(2), w.members())
	findings := append(w.findings(judge), judge.Controller(controllerPID))
	for _, finding := range findings {
		if finding.Certainty == Proven && moved[finding.PID] {
			snapshot, _ := json.Marshal(w.observe(2))
			t.Fatalf("seed %d: pid %d can go on, but: %s: %s\n%s", seed, finding.PID, finding.Kind, finding.Cause, snapshot)
		}
		if finding.Cause == "" || len(finding.Waits) == 0 || finding.Graph.Nodes[0].PID != finding.PID {
			t.Fatalf("seed %d: incomplete finding %+v", seed, finding)
		}
	}
	return findings
}

func TestNothingThatCanMoveIsProvenStuck(t *testing.T) {
	proofs := map[Kind]int{}
	for seed := range uint64(worlds) {
		for _, finding := range checkSound(t, seed) {
			if finding.Certainty == Proven {
				proofs[finding.Kind]++
			}
		}
	}
	for _, kind := range []Kind{Deadlock, LeakedLock, LeakedPipe, Prompt, ExitBlocked} {
		if proofs[kind] < 5 {
			t.Errorf("only %d proofs of %s, so the worlds do not test it", proofs[kind], kind)
		}
	}
	t.Log(proofs)
}

func FuzzNothingThatCanMoveIsProvenStuck(f *testing.F) {
	f.Add(uint64(worlds))
	f.Fuzz(func(t *testing.T, seed uint64) { checkSound(t, seed) })
}

func TestOneSnapshotProvesNothing(t *testing.T) {
	for seed := range uint64(worlds / 10) {
		w := generate(seed)
		for _, finding := range w.findings(NewJudge(nil, w.observe(1), w.members())) {
			if finding.Certainty == Proven {
				t.Fatalf("seed %d: %s", seed, finding.Cause)
			}
		}
	}
}

// Sparing workers must never spare them all, or the run would hang with its proof in hand.
func TestSomeWorkerOfEveryStuckSetIsEnded(t *testing.T) {
	spared := 0
	for seed := range uint64(worlds) {
		w := generate(seed)
		if !w.guarded {
			continue
		}
		judge := NewJudge(w.observe(1), w.observe(1), w.members())
		stuck, ended := false, false
		for _, a := range w.actors {
			if a.role != waitgraph.Worker {
				continue
			}
			finding := judge.Worker(a.PID)
			stuck, ended = stuck || finding.Stuck, ended || finding.Certainty == Proven && !finding.Spared
			if finding.Spared {
				spared++
			}
		}
		if stuck && !ended {
			t.Fatalf("seed %d: a worker is stuck and none is ended", seed)
		}
	}
	if spared < 20 {
		t.Errorf("only %d workers were spared, so the worlds do not test it", spared)
	}
}
