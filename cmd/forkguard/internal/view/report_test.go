package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"forkguard/sidecar/record"
)

const fixture = "../../../../sidecar/record/testdata/version-1.jsonl"

func TestSummaryOfTheFixture(t *testing.T) {
	run, err := record.Open(fixture)
	if err != nil {
		t.Fatal(err)
	}
	s := Summarize(run)
	got := []any{s.State, s.Seconds, s.Hosts, s.Tasks, s.Spawned, s.Watched, s.Slowest, len(s.Failures), len(s.OtherFailures())}
	want := []any{"finished", 5.0, 3, 9, 5, 3, []SlowTask{{"migrate", "command", 3, 3.5, 4.75, "db3"}}, 1, 0}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, line := range []string{
		"site.yml: finished in 5.0s\n",
		"9 tasks on 3 hosts: 6 ok, 1 changed, 1 failed, 1 cancelled\n",
		"  +4.0s leaked-lock: db2: migrate\n      the worker (pid 4121) waits",
		"  +3.0s the sidecar was replaced: the sidecar was killed by SIGKILL\n",
		"no room for 7 lines", "Skipped 1 damaged line ",
	} {
		if !strings.Contains(s.Text(), line) {
			t.Errorf("no %q in:\n%s", line, s.Text())
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "</script><img src=x>\x1b[2J\r\u009b\u202e"
	run := &record.Run{
		Header:    record.Header{RunID: name, Mode: name, Ansible: name, Playbooks: []string{name}},
		Plays:     []record.Play{{Name: name}},
		Tasks:     []record.Task{{ID: 1, Host: name, Name: name, Outcome: name}, {ID: 2, Host: name, Action: name, Outcome: record.Failed}},
		Fallbacks: []record.Fallback{{Kind: name, Reason: name}},
		End:       &record.End{Reason: name},
		Incidents: []record.Incident{{
			Verdict: true, Kind: name, Hosts: []string{name}, TaskName: name, Message: name, Evidence: []string{name},
			Remedy: name, Plugin: name, Stack: name,
			Graph: &record.Graph{Nodes: []record.Node{{Name: name, State: name}}, Edges: []record.Edge{{Label: name}}},
		}},
	}
	if text := Summarize(run).Text(); strings.ContainsAny(text, "\x1b\r\u009b\u202e") {
		t.Errorf("%q", text)
	}
	var page strings.Builder
	if err := Page(&page, run); err != nil || strings.Contains(page.String(), "<img") || strings.Count(page.String(), "</script>") != 2 {
		t.Errorf("%v:\n%s", err, &page)
	}
}

func TestEveryWaitIsDrawnWithItsTarget(t *testing.T) {
	d := draw(&record.Graph{
		Nodes: []record.Node{{PID: 1, Name: "worker"}, {PID: 2, Name: "cat"}},
		Edges: []record.Edge{{From: 1, To: 2, Label: "a"}, {From: 1, To: 1, Label: "b"}, {From: 2, To: 1, Label: "c"}, {From: 2, To: 9}},
	})
	var labels []string
	for _, a := range d.Arrows {
		labels = append(labels, a.Label)
	}
	if want := []string{"b itself", "a", "c worker (pid 1)"}; !reflect.DeepEqual(labels, want) {
		t.Errorf("%q", labels)
	}
}

func renderAll(run *record.Run) error {
	s := Summarize(run)
	if s.Text() == "" {
		return io.ErrUnexpectedEOF
	}
	if _, err := json.Marshal(s); err != nil {
		return err
	}
	return Page(io.Discard, run)
}

func FuzzWhateverOpensRenders(f *testing.F) {
	text, err := os.ReadFile(fixture)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add([]byte("{\"run\":{\"version\":1,\"at\":-1e308}}\n{\"task\":{\"ended\":1e308,\"queued\":-1e308}}\n{\"incident\":{\"graph\":{}}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if run, err := record.Read(bytes.NewReader(text)); err == nil {
			if err := renderAll(run); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkReportOf100000Tasks(b *testing.B) {
	text := []byte(`{"run":{"version":1,"at":1798885800}}` + "\n")
	for id := range 100_000 {
		at := 1798885800 + float64(id)/100
		text = fmt.Appendf(text, `{"task":{"id":%d,"host":"web%d.example.com","name":"step %d","action":"command",`+
			`"queued":%.3[4]f,"started":%.3[4]f,"ended":%.3f,"outcome":"ok","pid":4121,"watched":false}}`+"\n", id, id%1000, id/1000, at, at+.3)
	}
	for b.Loop() {
		run, err := record.Read(bytes.NewReader(text))
		if err != nil || len(run.Tasks) != 100_000 || renderAll(run) != nil {
			b.Fatal(err)
		}
	}
}
