package supervisor

import (
	"strings"
	"testing"

	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
)

const crashOn314 = `Fatal Python error: Segmentation fault

Thread 0x02 [flush] (most recent call first):
  File "/lib/threading.py", line 355 in wait

Current thread 0x01 [python] (most recent call first):
  File "/s/sdk/native.py", line 1 in one
  File "/s/sdk/client.py", line 2 in two
  File "/s/sdk/client.py", line 3 in three
  File "/etc/ansible/lookup_plugins/api.py", line 4 in run
  File "/s/ansible/executor/task_executor.py", line 5 in run
  File "/s/forkguard/worker/spawned.py", line 6 in _run

Current thread's C stack trace (most recent call first):
  Binary file "/usr/bin/python", at _Py_DumpStack+0x4a [0x560ea7384397]
  Binary file "/lib/libc.so.6", at +0x3c050 [0x7f07d95bd050]
  Binary file "/s/sdk/_speed.so", at decode+0x10 [0x7f07d92abfe5]
`

func TestACrashOnPython314HasItsCFramesAndNoThreadTooMany(t *testing.T) {
	stack := breadcrumbs.Parse(crashOn314).Crash()
	if strings.Count(stack, "Thread") != 2 || !strings.Contains(stack, "/s/sdk/_speed.so in decode+0x10") {
		t.Errorf("got\n%s", stack)
	}
}

func TestABriefVerdictKeepsWhatMatters(t *testing.T) {
	long := strings.Repeat("x", lineBudget)
	whole := &plugin.Verdict{
		Msg: "worker-died: it did.", Stack: breadcrumbs.Parse(crashOn314).Crash(), Waits: []string{"a", long},
		Evidence: []string{long, "short", stillRunning + long},
	}
	brief := briefVerdict(whole)
	if want := "_speed.so in decode+0x10, from native.py:1 in one, from client.py:2 in two, from api.py:4 in run"; brief.GetStack() != want {
		t.Errorf("got %s", brief.GetStack())
	}
	if len(brief.GetEvidence()) != 2 || brief.GetEvidence()[0] != "short" || brief.GetWaits() != nil {
		t.Errorf("got %v", brief)
	}
	if len(whole.GetEvidence()) != 3 || !strings.Contains(whole.GetStack(), "task_executor.py") {
		t.Errorf("the record's verdict was changed: %v", whole)
	}
}
