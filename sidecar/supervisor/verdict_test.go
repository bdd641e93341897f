package supervisor

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

func TestDeaths(t *testing.T) {
	status := func(raw syscall.WaitStatus) *syscall.WaitStatus { return &raw }
	for want, death := range map[string]death{
		"was killed by SIGKILL 3.2 s into the task.":                              {Status: status(9)},
		"was killed by SIGKILL 3.2 s into the task, as memory ran out.":           {Status: status(9), OutOfMemory: true},
		"was killed by SIGTERM 3.2 s into the task.":                              {Status: status(15), OutOfMemory: true},
		"was killed by SIGSEGV 3.2 s into the task.":                              {Status: status(11 | 0x80)},
		"was killed by signal 40 3.2 s into the task.":                            {Status: status(40)},
		"exited with status 0 3.2 s into the task.":                               {Status: status(0)},
		"exited with status 3 3.2 s into the task, after an uncaught SystemExit.": {Status: status(3 << 8), ExceptionType: "SystemExit"},
		"ended 3.2 s into the task.":                                              {},
	} {
		death.PID, death.Age = 4121, 3210*time.Millisecond
		if v := deathVerdict(death); v.GetMsg() != "worker-died: the worker (pid 4121) "+want || v.GetRemedy() == "" {
			t.Errorf("want %q, got %v", want, v)
		}
	}
}

func TestDeadlineCarriesTheFinding(t *testing.T) {
	v := deadlineVerdict(5*time.Second, verdict.Finding{
		Kind: verdict.LeakedPipe, Certainty: verdict.Suspected, Cause: "sleep holds its output", Waits: []string{"a wait"},
	})
	want := "deadline: the task was still running at its deadline of 5 s; leaked-pipe (suspected): sleep holds its output."
	if v.GetMsg() != want || v.GetKind() != "deadline" || len(v.GetWaits()) != 1 {
		t.Error(v)
	}
}

func TestMayStillBeRunning(t *testing.T) {
	command := []procs.Status{{Name: "s\x1bh"}}
	for _, c := range []struct {
		outcome          lifetime.Outcome
		outOfReach, want bool
	}{
		{lifetime.Outcome{}, true, false},
		{lifetime.Outcome{Ended: command}, false, false},
		{lifetime.Outcome{Ended: command}, true, true},
		{lifetime.Outcome{Ended: command, Survivors: command}, false, true},
	} {
		var v plugin.Verdict
		addCommands(&v, c.outcome, c.outOfReach)
		if v.GetMayStillBeRunning() != c.want || strings.Contains(strings.Join(v.GetEvidence(), ""), "\x1b") {
			t.Error(c, &v)
		}
	}
}
