package inspect

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

// prelude gives a script the shim's breadcrumbs. The script calls ready() before its wait.
const prelude = `
import ctypes, fcntl, os, pty, select, signal, subprocess, sys, threading, time
sys.path.insert(0, sys.argv[1])
from forkguard.breadcrumbs import Breadcrumbs
breadcrumbs = Breadcrumbs(".")
def ready(): print(flush=True)
def lock(name):
    file = open(name, "a")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
def meet(mine, theirs):
    open(mine, "w").close()
    while not os.path.exists(theirs): time.sleep(0.01)
def block(): threading.Event().wait()
def output_of(command): subprocess.Popen(command, shell=True, stdout=subprocess.PIPE).communicate()
`

// stage is a run whose workers are real processes, and whose controller is the test.
type stage struct {
	*Inspector
	t     *testing.T
	dir   string
	tasks []Task
}

func newStage(t *testing.T, limits Task, scripts ...string) *stage {
	s := &stage{t: t, dir: t.TempDir()}
	s.Inspector = New(s.dir)
	shim, _ := filepath.Abs("../../python_shim")
	var outputs []*bufio.Reader
	for i, script := range scripts {
		worker := exec.Command("python3", "-S", "-c", prelude+script, shim)
		worker.Dir, worker.Stderr, worker.SysProcAttr = s.dir, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
		output, err := worker.StdoutPipe()
		if err == nil {
			err = worker.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = syscall.Kill(-worker.Process.Pid, syscall.SIGKILL)
			_ = worker.Wait()
		})
		limits.ID, limits.PID = uint32(i), worker.Process.Pid
		s.tasks, outputs = append(s.tasks, limits), append(outputs, bufio.NewReader(output))
	}
	for _, output := range outputs {
		if _, err := output.ReadString('\n'); err != nil {
			t.Fatal("a worker did not get ready:", err)
		}
	}
	return s
}

// pace is the real time between looks. The tasks age by Interval at each.
const pace = 40 * time.Millisecond

func (s *stage) look() []Decision {
	time.Sleep(pace)
	for i := range s.tasks {
		s.tasks[i].Age += Interval
	}
	return s.Look(Controller{PID: os.Getpid()}, s.tasks)
}

// await looks until some decision passes test, and returns all of that look.
func (s *stage) await(test func(Decision) bool) []Decision {
	s.t.Helper()
	var decisions []Decision
	for limit := time.Now().Add(30 * time.Second); time.Now().Before(limit); {
		decisions = s.look()
		if slices.ContainsFunc(decisions, test) {
			return decisions
		}
	}
	s.t.Fatalf("no such decision; the last were %+v", decisions)
	return nil
}

func ends(decision Decision) bool { return decision.Action != Notice }

// survives fails the test if any of that many looks would end a task.
func (s *stage) survives(looks int) {
	s.t.Helper()
	for range looks {
		for _, decision := range s.look() {
			if ends(decision) {
				s.t.Fatalf("a false failure: %+v", decision)
			}
		}
	}
}
