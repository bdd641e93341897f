package inspect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

func TestHangsAreProven(t *testing.T) {
	for name, test := range map[string]struct {
		kind          verdict.Kind
		cause, script string
	}{
		"a lock":      {verdict.Deadlock, "no thread is left", "ready(); block()"},
		"two threads": {verdict.Deadlock, "no thread is left", "threading.Thread(target=block).start(); ready(); block()"},
		"a native lock": {verdict.Deadlock, "no thread is left", `
mutex, libc = ctypes.create_string_buffer(64), ctypes.PyDLL(None)
libc.pthread_mutex_lock(mutex); ready(); libc.pthread_mutex_lock(mutex)`},
		"a lock after a cancelled alarm": {verdict.Deadlock, "no thread is left", `
signal.signal(signal.SIGALRM, print); breadcrumbs.write("alarm 0"); ready(); block()`},
		"a lock beside Ansible's stack dumps": {verdict.Deadlock, "no thread is left", `
def dump(*_): pass
dump.__module__ = "ansible._internal._any"; signal.signal(signal.SIGUSR1, dump); ready(); block()`},
		"a lock beside faulthandler": {verdict.Deadlock, "no thread is left", `
import faulthandler; faulthandler.register(signal.SIGUSR2); ready(); block()`},
		"a lock with the fork's threads": {verdict.Deadlock, `controller ran flusher\x1b`, `
breadcrumbs.write("thread flusher\x1b"); ready(); block()`},
		"a child's full pipe": {verdict.Deadlock, "writes to a pipe read by the worker", `
child = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE); ready(); child.wait()`},
		"a child's open input": {verdict.Deadlock, "reads a pipe held by the worker", `
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE); ready(); select.select([child.stdout], [], [])`},
		"its own flock": {verdict.LeakedLock, "journal that it holds itself", `held = lock("journal"); ready(); lock("journal")`},
		"an inherited write end": {verdict.LeakedPipe, "keeps open itself", `
r, w = os.pipe(); breadcrumbs.write(f"inherited {r} {w}"); poller = select.epoll(); poller.register(r, select.EPOLLIN); ready(); poller.poll()`},
		"a prompt on its own terminal": {verdict.Prompt, "nobody can type on", `
master, slave = pty.openpty(); child = subprocess.Popen(["head", "-n1"], stdin=slave, stdout=subprocess.PIPE); ready(); child.communicate()`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, Task{}, test.script)
			decision := s.await(ends)[0]
			if decision.Action != FailTask || decision.Kind != test.kind || decision.Certainty != verdict.Proven || !strings.Contains(decision.Cause, test.cause) {
				t.Errorf("got %+v", decision)
			}
			if !strings.Contains(decision.Stacks, "<string>:") {
				t.Errorf("no stacks in %+v", decision)
			}
		})
	}
}

func TestLookAlikesAreLeftAlone(t *testing.T) {
	for name, script := range map[string]string{
		"a lock with a timeout": "ready(); threading.Event().wait(600)",
		"its own thread":        "threading.Timer(600, print).start(); ready(); block()",
		"a noted alarm":         `signal.signal(signal.SIGALRM, print); breadcrumbs.write(f"alarm {time.time() + 600}"); ready(); block()`,
		"an alarm set natively": "signal.signal(signal.SIGALRM, print); ctypes.CDLL(None).alarm(600); ready(); block()",
		"a POSIX timer":         `ctypes.CDLL("librt.so.1").timer_create(1, None, ctypes.byref(ctypes.c_void_p())); ready(); block()`,
		"a signal from outside": "signal.signal(signal.SIGUSR1, print); ready(); block()",
		"a plugin's handler in place of Ansible's": `
def wake(*_): pass
wake.__module__ = "ansible.plugins.lookup.mine"; breadcrumbs.write("dumps 10"); signal.signal(signal.SIGUSR1, wake); ready(); block()`,
		"a child that signals":  `subprocess.Popen(["sleep", "600"]); ready(); block()`,
		"a stopped child":       `child = subprocess.Popen(["cat"], stdin=subprocess.PIPE); child.send_signal(signal.SIGSTOP); ready(); child.wait()`,
		"a child under timeout": `child = subprocess.Popen(["timeout", "--foreground", "600", "cat"], stdin=subprocess.PIPE); ready(); child.wait()`,
		"a lock that an orphan shares": `
held = lock("journal"); subprocess.call("sleep 600 &", shell=True, pass_fds=[held.fileno()]); ready(); lock("journal")`,
		"a named pipe": `os.mkfifo("fifo"); fd = os.open("fifo", os.O_RDWR); ready(); os.read(fd, 1)`,
		"a poll that has a socket too": `
import socket; a, b = socket.socketpair(); r, w = os.pipe(); ready(); select.select([r, a], [], [])`,
		"a prompt that another process can answer": `
master, slave = pty.openpty(); subprocess.call("sleep 600 &", shell=True, pass_fds=[master]); ready(); os.read(slave, 1)`,
		"an orphan that works": `ready(); output_of("(while :; do :; done) &")`,
		"an orphan that is stopped": `
child = subprocess.Popen("sleep 600 & kill -STOP $!", shell=True, stdout=subprocess.PIPE); child.wait(); ready(); child.stdout.read()`,
		"an orphan beside a live command": `ready(); output_of("(sleep 600 &); sleep 600")`,
		"an orphan that only a side thread reads": `
threading.Thread(target=output_of, args=["sleep 600 &"]).start(); ready(); time.sleep(600)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newStage(t, Task{NoticeAfter: time.Second, LeakGrace: 4 * time.Second}, script).survives(20)
		})
	}
}

func TestAHangIsProvenInTwoLooksHoweverLongTheTaskHasRested(t *testing.T) {
	s := newStage(t, Task{}, `os.mkfifo("go"); ready(); subprocess.call(["cat", "go"]); open("blocked", "w"); block()`)
	s.tasks[0].Age = time.Hour
	s.survives(5)
	if err := os.WriteFile(filepath.Join(s.dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for blocked := false; !blocked; time.Sleep(pace) {
		table, _ := procs.ReadTable()
		_, err := os.Stat(filepath.Join(s.dir, "blocked"))
		blocked = err == nil && procs.NewCollector(table).Add(s.tasks[0].PID).Threads[0].Wait.Call == procs.Futex
	}
	if first, second := s.look(), s.look(); len(first) != 0 || len(second) != 1 || second[0].Action != FailTask {
		t.Errorf("got %+v, then %+v", first, second)
	}
}

// After a stop the kernel shows restart_syscall, as it does for a sleep.
func TestAPollIsStillUnderstoodAfterAStop(t *testing.T) {
	s := newStage(t, Task{}, "r, w = os.pipe(); poller = select.poll(); poller.register(r, select.POLLIN); ready(); poller.poll()")
	s.await(ends)
	_ = syscall.Kill(s.tasks[0].PID, syscall.SIGSTOP)
	for status := (procs.Status{}); status.State != procs.Stopped; time.Sleep(pace) {
		status, _ = procs.Read(s.tasks[0].PID)
	}
	s.survives(3)
	_ = syscall.Kill(s.tasks[0].PID, syscall.SIGCONT)
	s.await(ends)
}

func TestOneFaultCostsOneTask(t *testing.T) {
	for name, test := range map[string]struct {
		scripts []string
		victim  uint32
	}{
		"the newer of two in a circle": {[]string{
			`a = lock("a"); meet("1", "2"); ready(); lock("b")`,
			`b = lock("b"); meet("2", "1"); ready(); lock("a")`,
		}, 1},
		"not the one queued behind it": {[]string{
			`a = lock("a"); meet("1", "2"); ready(); block()`,
			`meet("2", "1"); ready(); lock("a")`,
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, Task{}, test.scripts...)
			for range 3 {
				if decisions := s.await(ends); len(decisions) != 1 || decisions[0].Task != test.victim {
					t.Fatalf("got %+v", decisions)
				}
			}
		})
	}
}

func TestAnIdleLeakIsNoticedThenFailed(t *testing.T) {
	for name, command := range map[string]string{
		"sleep":   "sleep 600.25 &", // unlike any pid
		"python3": "python3 -S -c 'import threading; threading.Event().wait()' &",
		"sh":      "(while :; do echo log >> file; sleep 1; done) & ",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, Task{NoticeAfter: time.Hour, LeakGrace: 10 * time.Second}, `ready(); output_of("`+command+`")`)
			notice := s.await(func(Decision) bool { return true })[0]
			noticed := s.tasks[0].Age
			failure := s.await(ends)[0]
			if notice.Action != Notice || notice.Kind != verdict.LeakedPipe || failure.Kind != verdict.LeakedPipe || s.tasks[0].Age < max(noticed, 10*time.Second) {
				t.Errorf("got %+v, then %+v at %v", notice, failure, s.tasks[0].Age)
			}
			if !strings.Contains(failure.Cause, "left behind "+name) || strings.Contains(failure.Cause, "600.25") {
				t.Errorf("the cause should name the program alone: %s", failure.Cause)
			}
		})
	}
}

func TestALeakWithNoGraceIsOnlyNoticed(t *testing.T) {
	s := newStage(t, Task{NoticeAfter: time.Second}, `ready(); output_of("sleep 600 &")`)
	s.await(func(r Decision) bool { return r.Kind == verdict.LeakedPipe })
	s.tasks[0].Age += time.Hour
	s.survives(5)
}

func TestASlowTaskIsDescribedAndNotSignalled(t *testing.T) {
	s := newStage(t, Task{NoticeAfter: 2 * time.Second, Host: "db\x1b"}, `ready(); output_of("sleep 600; :")`)
	decision := s.await(func(r Decision) bool { return r.WaitsOn == "sleep, which sleeps" })[0]
	if decision.Action != Notice || decision.Kind != verdict.Waiting || decision.Host != `db\x1b` || len(decision.Waits) != 3 || s.tasks[0].Age < 2*time.Second {
		t.Errorf("got %+v at %v", decision, s.tasks[0].Age)
	}
	if explained := s.Explain(Controller{PID: os.Getpid()}, s.tasks)[0]; !slices.Equal(explained.Waits, decision.Waits) {
		t.Errorf("Explain gave %+v", explained)
	}
	if output := breadcrumbs.Read(s.dir, s.tasks[0].PID).Output; output != "" {
		t.Errorf("it was asked for stacks: %s", output)
	}
}

func TestAWorkerThatMayAwaitASignalIsNotSignalled(t *testing.T) {
	for _, name := range []string{"SIGALRM", "SIGUSR1"} {
		s := newStage(t, Task{NoticeAfter: time.Second}, "signal.signal(signal."+name+", print); ready(); block()")
		s.await(func(r Decision) bool { return r.Kind == verdict.Deadlock })
		if output := breadcrumbs.Read(s.dir, s.tasks[0].PID).Output; output != "" {
			t.Errorf("%s: it was asked for stacks: %s", name, output)
		}
	}
}

func TestAnAnsweredWorkerIsEndedAndItsTaskNotFailed(t *testing.T) {
	s := newStage(t, Task{Answered: true}, "threading.Thread(target=block).start(); ready()")
	if decision := s.await(ends)[0]; decision.Action != EndWorker || decision.Kind != verdict.ExitBlocked || !strings.Contains(decision.Cause, "in block") {
		t.Errorf("got %+v", decision)
	}
}
