package supervisor_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"forkguard/plugin"
)

func TestWaitingTasksReachForksAndTheWorkersRetireLater(t *testing.T) {
	t.Parallel()
	const forks = 40
	r := begin(t, "sound", forks)
	for task := range forks + 5 {
		r.send(queued(task+1, ""))
	}
	for task := range forks {
		r.send(started(task+1, r.join()))
	}
	r.quietFor(time.Second)
	if got := len(r.forked()); got != forks {
		t.Fatal("workers:", got)
	}
	for task := range forks + 5 {
		r.send(answered(task+1), released(task+1, true))
	}
	r.next((*plugin.Order).GetRetire)
}

func TestUsedUpWorkersGetSpares(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 1)
	r.work("")
	r.send(answered(1), released(1, false))
	r.join()
}

func TestRefusedForksLeaveFewerWorkersAndOneWarning(t *testing.T) {
	t.Parallel()
	r := begin(t, "1", 5)
	r.work("")
	r.send(queued(2, ""), queued(3, ""))
	r.await("the warning", func() bool { return strings.Contains(r.stderr(), "forkguard: spawn-failed: ") })
	r.quietFor(2 * time.Second)
	if said := r.stderr(); strings.Count(said, "spawn-failed") != 1 || !strings.Contains(said, "ulimit -u") {
		t.Error(said)
	}
}

func TestNoWorkerToBeHad(t *testing.T) {
	t.Parallel()
	for manner, cause := range map[string]string{"0": "EAGAIN", "stillborn": "exited with status 1"} {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			r := begin(t, manner, 5)
			for task := 1; task <= 2; task++ {
				r.send(queued(task, ""))
				r.next((*plugin.Order).GetCondemn)
				r.send(abandoned(task, "CONDEMNED", ""))
				r.verdictSays("spawn-failed: ", cause)
			}
		})
	}
}

func TestWorkerHeardOfAfterItsEndIsNoFailure(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	r.await("a worker", func() bool { return len(r.forked()) > 0 })
	worker := r.forked()[0]
	r.must(syscall.Kill(worker, syscall.SIGKILL))
	r.await("its end", func() bool { return !alive(worker) })
	r.send(fmt.Sprintf(`"joined": {"pid": %d}`, worker), queued(1, ""), started(1, worker), abandoned(1, "EXITED", ""))
	r.verdictSays("SIGKILL")
	r.quietFor(time.Second)
	if said := r.stderr(); said != "" {
		t.Error(said)
	}
}

func TestWorkerThatIsDoneBeforeItsForkIsToldIsNoFailure(t *testing.T) {
	t.Parallel()
	r := begin(t, "late", 1)
	worker := r.join()
	r.send(queued(1, ""), started(1, worker), answered(1), released(1, false))
	r.must(syscall.Kill(worker, syscall.SIGKILL))
	r.join()
	time.Sleep(time.Second) // only waiting can show an absence
	if said := r.stderr(); said != "" {
		t.Error(said)
	}
}
