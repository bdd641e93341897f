package record

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
)

// Users keep their records, so this file is never edited and must always read the same.
const fixture = "testdata/version-1.jsonl"

func fixtureBytes(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestVersion1AlwaysOpens(t *testing.T) {
	const at = 1798885800
	want := &Run{
		Header: Header{
			Version: 1, RunID: "20270102-103000-4100", At: at, ControllerPID: 4100, Mode: "auto",
			Forkguard: "0.1.0", Ansible: "2.21.6", Python: "3.12.1", Playbooks: []string{"site.yml"},
		},
		Plays: []Play{{At: at + .2, Name: "databases", Hosts: 3, Forks: 5}},
		Tasks: []Task{
			{ID: 1, Host: "db1", Name: "migrate", Action: "command", Queued: at + .25, Started: at + .5, Ended: at + 2.5, Outcome: "changed", PID: 4120},
			{ID: 2, Host: "db2", Name: "migrate", Action: "command", Queued: at + .25, Started: at + .5, Ended: at + 4, Outcome: Failed, PID: 4121, Watched: true},
			{ID: 3, Host: "db3", Name: "migrate", Action: "command", Queued: at + .25, Ended: at + 5, Outcome: Cancelled},
		},
		Fallbacks: []Fallback{{At: at + 1, Kind: "watch", Reason: "a plugin patched Ansible"}},
		Restarts:  []Restart{{At: at + 3, Reason: "the sidecar was killed by SIGKILL"}},
		Incidents: []Incident{{
			At: at + 4, Verdict: true, Kind: "leaked-lock", Certainty: "proven", Hosts: []string{"db2"},
			Task: 2, TaskName: "migrate", PID: 4121,
			Message:  "leaked-lock: the worker (pid 4121) waits for a lock that it inherited",
			Evidence: []string{"it holds the lock as descriptor 7"},
			Waits:    []string{"worker (pid 4121) waits for a lock held by flock (pid 4130)"},
			Remedy:   "Close the lock before the fork.", Plugin: "callback_plugins/audit.py",
			Stack: `File "audit.py", line 9 in lock`, MayStillBeRunning: true,
			Graph: &Graph{
				Nodes: []Node{{PID: 4121, Name: "worker", Stuck: true}, {PID: 4130, Name: "flock", State: "sleeps"}},
				Edges: []Edge{{From: 4121, To: 4130, Label: "waits for a lock held by"}},
			},
		}},
		Omitted: []Omitted{{Lines: 7, Outcomes: map[string]int{"ok": 6}, Watched: 2}},
		End:     &End{At: at + 5, Reason: Finished},
		Damaged: 1,
	}
	clean := string(fixtureBytes(t))
	for name, text := range map[string]string{
		"as written":   clean,
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":  "\n" + strings.ReplaceAll(clean, "\n", "\n\n"),
		"later fields": strings.ReplaceAll(clean, `{"id":`, `{"new":[1],"id":`) + `{"new":{"at":1}}`,
	} {
		if got, err := Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestARecordCutAnywhereKeepsItsWholeLines(t *testing.T) {
	text := fixtureBytes(t)
	for cut := bytes.IndexByte(text, '\n'); cut < len(text); cut++ {
		run, err := Read(bytes.NewReader(text[:cut]))
		if err != nil {
			t.Fatalf("cut at %d: %v", cut, err)
		}
		whole := bytes.Count(text[:cut], []byte(`"watched":false}}`)) + bytes.Count(text[:cut], []byte(`"watched":true}}`))
		if len(run.Tasks) != whole {
			t.Fatalf("cut at %d: %d tasks, want %d", cut, len(run.Tasks), whole)
		}
	}
}

func TestATailOfZerosIsOneDamagedLine(t *testing.T) {
	run, err := Read(bytes.NewReader(append(fixtureBytes(t), make([]byte, 3*maxLineBytes)...)))
	if err != nil || len(run.Tasks) != 3 || run.Damaged != 2 {
		t.Fatalf("got %+v, %v", run, err)
	}
}

func TestReadingGoesOnAfterAnOverlongLine(t *testing.T) {
	header, rest, _ := strings.Cut(string(fixtureBytes(t)), "\n")
	long := strings.Repeat("x", 5*maxLineBytes) + `{"task":{"id":9}}` + "\n"
	for _, text := range []string{header + "\n" + long + rest, long + header + "\n" + rest} {
		if run, err := Read(strings.NewReader(text)); err != nil || run.End == nil || len(run.Tasks) != 3 || run.Damaged != 2 {
			t.Errorf("got %+v, %v", run, err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, text := range []string{"", "- hosts: all\n", `{"run":{}}`, strings.Repeat("x", 3*maxLineBytes)} {
		if _, err := Read(strings.NewReader(text)); !errors.Is(err, ErrNotRecord) {
			t.Errorf("%.20q: %v", text, err)
		}
	}
	if _, err := Read(strings.NewReader(`{"run":{"at":"noon","version":2}}`)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later version: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixtureBytes(f))
	f.Add([]byte("{\"run\":{\"version\":1}}\n{\"task\":{}}\n{\"task\":{}}\n{\"end\":null}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		run, err := Read(bytes.NewReader(text))
		if err != nil {
			return
		}
		ids := map[uint32]bool{}
		for _, task := range run.Tasks {
			ids[task.ID] = true
		}
		if run.Header.Version != Version || len(ids) != len(run.Tasks) {
			t.Fatalf("version %d, %d tasks with %d ids", run.Header.Version, len(run.Tasks), len(ids))
		}
	})
}
