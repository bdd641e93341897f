package breadcrumbs

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

const prelude = `
import os, sys, threading, time
sys.path.insert(0, "../../python_shim")
from forkguard.breadcrumbs import Breadcrumbs
breadcrumbs = Breadcrumbs(sys.argv[1])
def descend(depth): return depth and sum(map(descend, [depth - 1]))
def spin():
    while True: descend(5)
def poll():
    while True: time.sleep(0.1)
def read(): print(flush=True), os.read(os.pipe()[0], 1)
def start(work): threading.Thread(target=work).start()
`

// startPython returns once the script has printed a line.
func startPython(t *testing.T, script string) (string, procs.ID) {
	dir := t.TempDir()
	python := exec.Command("python3", "-S", "-c", prelude+script, dir)
	python.Stderr = os.Stderr
	output, _ := python.StdoutPipe()
	if err := python.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = python.Process.Kill()
		_ = python.Wait()
	})
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal("it did not get ready:", err)
	}
	id, _ := procs.Identify(python.Process.Pid)
	return dir, id
}

func runs(function string) func(pystack.Stack) bool {
	return func(stack pystack.Stack) bool {
		return slices.ContainsFunc(stack.Frames, func(f pystack.Frame) bool { return f.Function == function })
	}
}

func TestABusyProcessSurvivesManyRequests(t *testing.T) {
	dir, id := startPython(t, "start(spin), print(flush=True), spin()")
	whole := 0
	for range 200 {
		stacks, err := FetchStacks(dir, id)
		if !id.Alive() {
			t.Fatal("it crashed:", err)
		}
		if len(stacks) == 2 && runs("spin")(stacks[0]) && runs("spin")(stacks[1]) {
			whole++
		}
	}
	if whole < 100 {
		t.Errorf("only %d answers had both threads", whole)
	}
}

func TestOnlyRestingThreadsAnswerForABlockedInterpreter(t *testing.T) {
	dir, id := startPython(t, "start(poll), start(spin), read()")
	var stacks pystack.Stacks
	for range 20 {
		stacks, _ = FetchStacks(dir, id)
		if len(stacks) == 2 && runs("poll")(stacks[0]) && runs("read")(stacks[1]) {
			return
		}
	}
	t.Errorf("got\n%s", stacks)
}
