package breadcrumbs

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

const sample = `#inherited 5 7
#thread Thread-1 (flush)
#command 41 1700.500000 awaited
#alarm 1700000060.0
Current thread 0x01 (most recent call first):
  File "/old.py", line 1 in asked
Fatal Python error: Segmentation fault

Thread 0x02 [flush] (most recent call first):
  File "/lib/threading.py", line 355 in wait

Current thread 0x01 (most recent call first):
  Garbage-collecting
  File "/a "b"/lookup.py", line 9 in run

Extension modules: yaml._yaml (total: 1)
`

func TestParse(t *testing.T) {
	got := Parse(sample)
	got.Output = ""
	want := Breadcrumbs{
		Found: true, Commands: []Command{{41, 1700500 * time.Millisecond, true}}, Alarm: 1700000060, Alarmed: true,
		Threads: []string{"Thread-1 (flush)"}, Inherited: []int{5, 7},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestCrashLeavesOutEarlierDumps(t *testing.T) {
	want := `Thread 0x02 [flush] (most recent call first):
  /lib/threading.py:355 in wait
Thread 0x01 (most recent call first):
  /a "b"/lookup.py:9 in run`
	if got := Parse(sample).Crash(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAlarmPending(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "#alarm 2000\n": true, "#alarm 999.5\n": true, "#alarm 990\n": false, "#alarm 2000\n#alarm 0\n": false,
		"#alarm inf\n": true, "#alarm nan\n": true, "#alarm ": true,
	} {
		if got := Parse(text).AlarmPending(time.Unix(1000, 0)); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestOfAHugeFileTheNewestBreadcrumbsAreRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(Path(dir, 7), []byte(strings.Repeat("#command 41 1\n", maxRead/10)+"#command 42 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if commands := Read(dir, 7).Commands; commands[len(commands)-1].PID != 42 || Read(dir, 8).Found {
		t.Errorf("got %v last", commands[len(commands)-1])
	}
}

func TestFetchingStacksGivesUp(t *testing.T) {
	dir := t.TempDir()
	self, _ := procs.Identify(os.Getpid()) // Go catches SIGURG, and writes nothing
	if _, err := FetchStacks(dir, self); err == nil {
		t.Error("a process with no breadcrumbs was asked")
	}
	if err := os.WriteFile(Path(dir, self.PID), []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	if stacks, err := FetchStacks(dir, self); err == nil {
		t.Errorf("old stacks were taken for new: %v", stacks)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		parsed := Parse(text)
		if strings.ContainsAny(parsed.Crash()+pystack.Parse(text).String(), "\x1b\r\x00") {
			t.Error("a control character got through")
		}
		for _, command := range parsed.Commands {
			if command.PID <= 1 {
				t.Errorf("pid %d would be signalled", command.PID)
			}
		}
	})
}
