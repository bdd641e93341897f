package record

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func newStore(t *testing.T) (dir string) {
	t.Helper()
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	return filepath.Join(state, "forkguard", "runs")
}

func start(t *testing.T, id string, keep bounds) *Writer {
	t.Helper()
	return create(Header{RunID: id, ControllerPID: 7000 + len(id)}, func(err error) { t.Log(err) }, keep)
}

// finish waits for the disk however slow the machine, which Close does not.
func finish(w *Writer) {
	w.Close(End{Reason: Finished})
	<-w.done
}

func mustOpen(t *testing.T, dir, id string) *Run {
	t.Helper()
	run, err := Open(filepath.Join(dir, id+extension))
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func awaitTasks(t *testing.T, dir, id string, tasks int) *Run {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if run, err := Open(filepath.Join(dir, id+extension)); err == nil && len(run.Tasks) == tasks {
			return run
		}
	}
	t.Fatalf("%s never had %d tasks", id, tasks)
	return nil
}

func TestARecordIsPrivateAndReadableWhileLive(t *testing.T) {
	dir := newStore(t)
	w := start(t, "a", standardBounds)
	w.Add(Task{ID: 1, Host: "line\nbreak", Ended: 1.23456})
	if run := awaitTasks(t, dir, "a", 1); !run.Live || run.Tasks[0] != (Task{ID: 1, Host: "line\nbreak", Ended: 1.235}) {
		t.Errorf("live: %+v", run)
	}
	finish(w)
	if run := mustOpen(t, dir, "a"); run.Live || run.End == nil {
		t.Errorf("closed: %+v", run)
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, "a.jsonl"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestAReplacementContinuesAfterATornLine(t *testing.T) {
	for _, torn := range []string{`{"run":{"vers`, "{\"run\":{\"version\":1}}\n{\"task\":{\"id\":1}}\n{\"task\":{\"i"} {
		dir := newStore(t)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "a.jsonl"), []byte(torn), 0o600); err != nil {
			t.Fatal(err)
		}
		w := start(t, "a", standardBounds)
		w.Add(Task{ID: 1, Outcome: "ok"})
		w.Add(Task{ID: 2, Outcome: "ok"})
		finish(w)
		if run := mustOpen(t, dir, "a"); len(run.Tasks) != 2 || run.Tasks[0].Outcome != "ok" || run.Damaged != 1 {
			t.Errorf("after %q: %+v", torn, run)
		}
	}
}

func TestAFullRecordCountsTasksAndStillTakesIncidents(t *testing.T) {
	dir := newStore(t)
	w := start(t, "a", bounds{taskBytes: 4000, fileBytes: 5000, runs: 9, storeBytes: 1 << 20})
	for id := range uint32(1000) {
		w.Add(Task{ID: id, Outcome: "ok", Watched: true})
	}
	w.Add(Incident{Kind: "deadlock", Stack: strings.Repeat("x", maxLineBytes)})
	finish(w)
	run := mustOpen(t, dir, "a")
	stored, _ := List(dir)
	left := run.Omitted[0]
	if len(run.Tasks)+left.Outcomes["ok"] != 1000 || left.Watched != left.Lines || len(run.Incidents) != 1 ||
		run.End == nil || stored[0].Bytes > 5000 {
		t.Errorf("%d tasks, %+v, %+v, %+v", len(run.Tasks), left, run.Incidents, stored)
	}
}

func TestRetentionRemovesTheOldestButNoLiveRun(t *testing.T) {
	for name, keep := range map[string]bounds{
		"count": {1 << 20, 1 << 20, 3, 1 << 20},
		"bytes": {1 << 20, 1 << 20, 99, 400},
	} {
		dir := newStore(t)
		live := start(t, "0", keep)
		live.Add(Task{})
		awaitTasks(t, dir, "0", 1)
		for id := 1; id <= 6; id++ {
			finish(start(t, fmt.Sprint(id), keep))
		}
		stored, _ := List(dir)
		var ids []string
		for _, record := range stored {
			ids = append(ids, record.RunID)
		}
		if !slices.Equal(ids, []string{"6", "5", "4", "0"}) {
			t.Errorf("%s: kept %v", name, ids)
		}
		finish(live)
	}
}

func TestABadPlaceCostsOneWarning(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T){
		"HOME":            func(t *testing.T) { t.Setenv("XDG_STATE_HOME", ""); t.Setenv("HOME", "") },
		"not a directory": func(t *testing.T) { t.Setenv("XDG_STATE_HOME", os.DevNull) },
	} {
		t.Run(name, func(t *testing.T) {
			spoil(t)
			warnings := make(chan error, 9)
			w := Create(Header{RunID: "a"}, func(err error) { warnings <- err })
			<-w.done
			for range 2 * maxPending {
				w.Add(Task{})
			}
			finish(w)
			if warning := <-warnings; len(warnings) > 0 || !strings.Contains(warning.Error(), name) {
				t.Errorf("%v, and %d more", warning, len(warnings))
			}
		})
	}
}

func TestAHungDiskHoldsNobodyUp(t *testing.T) {
	dir := newStore(t)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	// A pipe that nobody reads stops taking writes, as a dead file server does.
	if err := syscall.Mkfifo(filepath.Join(dir, "a.jsonl"), 0o600); err != nil {
		t.Fatal(err)
	}
	warnings := make(chan error, 9)
	w := Create(Header{RunID: "a"}, func(err error) { warnings <- err })
	for range 3 * maxPending {
		w.Add(Task{})
	}
	w.Close(End{})
	if len(warnings) != 1 {
		t.Errorf("%d warnings", len(warnings))
	}
}

func TestTimeWithoutACPUIsNotHeldAgainstTheDisk(t *testing.T) {
	w := &Writer{warn: func(err error) { t.Error(err) }, closing: make(chan struct{}), done: make(chan struct{})}
	freeze := exec.Command("sh", "-c", "read go; kill -STOP $PPID; sleep 1; kill -CONT $PPID")
	begin, err := freeze.StdinPipe()
	if err = errors.Join(err, freeze.Start()); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(w.done)
		<-w.closing
		if err := errors.Join(begin.Close(), freeze.Wait()); err != nil {
			t.Error(err)
		}
		time.Sleep(30 * time.Millisecond) // the disk's own share
	}()
	w.Close(End{})
	<-w.done
}
