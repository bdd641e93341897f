package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
)

const watched = `, "watched": true`

func TestKilledWorkerCostsItsTaskAndCommand(t *testing.T) {
	bothWays(t, func(t *testing.T, env string) {
		r := begin(t, "sound", 5, env)
		worker := r.work(`, "out_of_reach": true`)
		command := r.command(worker)
		r.must(syscall.Kill(worker, syscall.SIGKILL))
		if got := r.next((*plugin.Order).GetExited).GetPid(); int(got) != worker {
			t.Fatal("exited:", got)
		}
		r.send(abandoned(1, "EXITED", ""))
		v := r.verdictSays("worker-died: ", fmt.Sprint(worker), "killed by SIGKILL")
		if alive(command) || !v.GetMayStillBeRunning() || v.GetSignal() != "SIGKILL" || v.GetTask() != 1 {
			t.Errorf("command alive: %t; %v", alive(command), v)
		}
	})
}

func TestAbandonedJustBeforeTheExit(t *testing.T) {
	bothWays(t, func(t *testing.T, env string) {
		r := begin(t, "sound", 5, env)
		worker := r.work("")
		r.note(worker, "Fatal Python error: Aborted\n\nCurrent thread 0x1 (most recent call first):\n  File \"x.py\", line 3 in run\n")
		r.send(abandoned(1, "EXITED", ""))
		r.must(syscall.Kill(worker, syscall.SIGTERM))
		if v := r.verdictSays("SIGTERM"); !strings.Contains(v.GetStack(), "x.py:3") || v.GetMayStillBeRunning() {
			t.Error(v)
		}
	})
}

func TestWorkerThatOutlivesItsSocketIsEnded(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	worker := r.work("")
	r.send(abandoned(1, "EXITED", ""))
	if v := r.verdictSays("dropped its connection"); alive(worker) || v.GetSignal() != "" {
		t.Errorf("alive: %t; %v", alive(worker), v)
	}
}

func TestWatchedWorkers(t *testing.T) {
	bothWays(t, func(t *testing.T, env string) {
		r := begin(t, "", 5, env)
		reaped := r.spawn("true")
		r.must(reaped.Wait())
		r.send(queued(1, watched), started(1, reaped.Process.Pid), answered(1), released(1, false))
		living := r.spawn("sleep", "60").Process
		r.send(queued(2, watched))
		r.startOn(2, living.Pid)
		r.must(living.Kill())
		if got := r.next((*plugin.Order).GetExited).GetPid(); int(got) != living.Pid {
			t.Fatal("a released task's worker was announced:", got)
		}
		r.send(abandoned(2, "EXITED", `, "wait_status": 768, "exception_type": "SystemExit"`))
		if v := r.verdictSays("status 3", "SystemExit"); v.GetExitStatus() != 3 {
			t.Error(v)
		}
		r.send(queued(3, watched), started(3, reaped.Process.Pid))
		if got := r.next((*plugin.Order).GetExited).GetPid(); int(got) != reaped.Process.Pid {
			t.Fatal("exited:", got)
		}
	})
}

// On a busy machine the whole life of a forked worker, reaping included, reaches the sidecar in one batch.
func TestAReapedWorkersStatusIsKept(t *testing.T) {
	t.Parallel()
	r := begin(t, "", 5)
	reaped := r.spawn("true")
	r.must(reaped.Wait())
	r.send(queued(1, watched), started(1, reaped.Process.Pid), abandoned(1, "EXITED", `, "wait_status": 9`))
	r.verdictSays("SIGKILL")
}

func TestAHandedBackTaskOutlivesItsFirstWorker(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	spawned := r.work("")
	fork := r.spawn("sleep", "60").Process.Pid
	r.send(`"handed_back": {"task": 1, "forked_for": "filter mine"}`, started(1, fork))
	r.await("the fork", func() bool { return int(r.status().GetTasks()[0].GetPid()) == fork })
	r.must(syscall.Kill(spawned, syscall.SIGKILL))
	r.quietFor(300 * time.Millisecond)
	if !r.status().GetTasks()[0].GetWatched() {
		t.Error("the task does not count as forked")
	}
}

func TestAnOrphanedWorkerIsKnownAfterAStepOfTheClock(t *testing.T) {
	t.Parallel()
	r := begin(t, "", 5)
	worker := r.spawn("sh", "-c", `exec sleep 60 3>>"$0/$$.breadcrumbs"`, r.dir).Process.Pid
	r.await("its breadcrumbs", func() bool { return slices.Equal(procs.Arguments(worker), []string{"sleep", "60"}) })
	r.send(queued(1, watched))
	r.must(r.stream.Send(&plugin.Report{Events: []*plugin.Event{
		{At: float64(time.Now().Unix() - 3600), What: &plugin.Event_Started{Started: &plugin.TaskStarted{Task: 1, Pid: int32(worker)}}},
	}}))
	r.quietFor(500 * time.Millisecond)
}

func TestStrangerWithAWorkersPidIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := begin(t, "", 5)
	stranger := r.spawn("sleep", "60").Process.Pid
	longAgo := float64(time.Now().Unix() - 60)
	r.note(stranger, fmt.Sprintf("#command %d %f\n", stranger, lifetime.Now().Seconds()-60))
	r.send(queued(1, watched))
	r.must(r.stream.Send(&plugin.Report{Events: []*plugin.Event{
		{At: longAgo, What: &plugin.Event_Started{Started: &plugin.TaskStarted{Task: 1, Pid: int32(stranger)}}},
	}}))
	r.next((*plugin.Order).GetExited)
	r.send(abandoned(1, "EXITED", ""))
	if r.verdictSays("worker-died"); !alive(stranger) {
		t.Error("the stranger was signalled")
	}
}

func TestStoppedWorkers(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	idle := r.join()
	r.must(syscall.Kill(idle, syscall.SIGSTOP))
	r.await("the idle worker's end", func() bool { return !alive(idle) })
	r.send(fmt.Sprintf(`"left": {"pid": %d}`, idle))

	worker := r.work("")
	stoppedAt := time.Now()
	r.must(syscall.Kill(worker, syscall.SIGSTOP))
	r.next((*plugin.Order).GetCondemn)
	if early := time.Since(stoppedAt) < 10*time.Second; early || !alive(worker) {
		t.Fatalf("early: %t; signalled before the shim agreed: %t", early, !alive(worker))
	}
	r.send(abandoned(1, "CONDEMNED", ""))
	if r.verdictSays("worker-stopped: "); alive(worker) {
		t.Error("the worker lives")
	}
}

func TestDeadlineLeavesOutCtrlZ(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	r.must(r.controller.Process.Signal(syscall.SIGSTOP))
	r.work(`, "limits": {"deadline": 1.5}`)
	r.quietFor(3 * time.Second)
	continuedAt := time.Now()
	r.must(r.controller.Process.Signal(syscall.SIGCONT))
	r.next((*plugin.Order).GetCondemn)
	if time.Since(continuedAt) < time.Second {
		t.Error("the stop was counted")
	}
	r.send(abandoned(1, "CONDEMNED", ""))
	r.verdictSays("deadline: ", "1.5 s")
}

func TestFail(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	fail := func(request *plugin.FailRequest) <-chan codes.Code {
		code := make(chan codes.Code, 1)
		go func() {
			_, err := r.client.Fail(t.Context(), request)
			code <- status.Code(err)
		}()
		return code
	}
	worker := r.work("")
	for _, request := range []*plugin.FailRequest{{Host: "h9"}, {Host: "h1", Task: 7}} {
		if code := <-fail(request); code != codes.NotFound {
			t.Error(request, code)
		}
	}

	late := fail(&plugin.FailRequest{Host: "h1"})
	r.next((*plugin.Order).GetCondemn)
	r.send(answered(1), released(1, true), queued(2, ""))
	if code := <-late; code != codes.Aborted || !alive(worker) {
		t.Fatal("a task that finished first:", code, alive(worker))
	}

	r.startOn(2, worker)
	timely := fail(&plugin.FailRequest{Host: "h2"})
	r.next((*plugin.Order).GetCondemn)
	r.send(abandoned(2, "CONDEMNED", ""))
	r.verdictSays("operator: ")
	if code := <-timely; code != codes.OK || alive(worker) {
		t.Error(code, alive(worker))
	}
}

func TestLostResultAndFailedFork(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	r.work("")
	r.send(abandoned(1, "RESULT_LOST", `, "exception_type": "Odd\u001bError"`))
	r.verdictSays("result-lost: ", `Odd\x1bError`)
	r.send(queued(2, watched), abandoned(2, "FORK_FAILED", fmt.Sprintf(`, "errno": %d`, syscall.EMFILE)))
	r.verdictSays("spawn-failed: ", "EMFILE")
}
