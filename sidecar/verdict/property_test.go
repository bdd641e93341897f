package verdict

import (
	"encoding/json"
	"testing"

	"forkguard/sidecar/waitgraph"
)

const worlds = 5000

// rulings returns the ruling on each worker of the world, as a task in flight and as an answered one.
func (w world) rulings(judge *Judge) (rulings []Ruling) {
	for _, a := range w.actors {
		if a.role == waitgraph.Worker {
			rulings = append(rulings, judge.Worker(a.PID), judge.AnsweredWorker(a.PID))
		}
	}
	return rulings
}

func checkSound(t *testing.T, seed uint64) []Ruling {
	w := generate(seed)
	moved := w.play()
	judge := NewJudge(w.observe(1), w.observe(2), w.members())
	rulings := append(w.rulings(judge), judge.Controller(controllerPID))
	for _, ruling := range rulings {
		if ruling.Certainty == Proven && moved[ruling.PID] {
			snapshot, _ := json.Marshal(w.observe(2))
			t.Fatalf("seed %d: pid %d can go on, but: %s: %s\n%s", seed, ruling.PID, ruling.Kind, ruling.Cause, snapshot)
		}
		if ruling.Cause == "" || len(ruling.Waits) == 0 || ruling.Graph.Nodes[0].PID != ruling.PID {
			t.Fatalf("seed %d: incomplete finding %+v", seed, ruling.Finding)
		}
	}
	return rulings
}

func TestNothingThatCanMoveIsProvenStuck(t *testing.T) {
	proofs := map[Kind]int{}
	for seed := range uint64(worlds) {
		for _, ruling := range checkSound(t, seed) {
			if ruling.Certainty == Proven {
				proofs[ruling.Kind]++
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
		for _, ruling := range w.rulings(NewJudge(nil, w.observe(1), w.members())) {
			if ruling.Certainty == Proven {
				t.Fatalf("seed %d: %s", seed, ruling.Cause)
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
			ruling := judge.Worker(a.PID)
			stuck, ended = stuck || ruling.Stuck, ended || ruling.Certainty == Proven && !ruling.Spared
			if ruling.Spared {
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
