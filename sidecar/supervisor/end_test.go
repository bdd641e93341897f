package supervisor_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

func (r *rig) parent(pid int) int {
	status, err := procs.Read(pid)
	r.must(err)
	return status.Parent
}

func TestTheEndOfARunLeavesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, env string) {
		for _, end := range []func(*rig){
			func(r *rig) { r.send(`"goodbye": {}`) },
			func(r *rig) { r.must(r.controller.Process.Kill()) },
			func(r *rig) { r.hangUp(); r.must(r.controller.Process.Kill()) },
		} {
			r := begin(t, "sound", 5, env)
			worker := r.work("")
			unheardOf := r.spawn("sleep", "60").Process.Pid
			pids := []int{worker, r.parent(worker), r.command(worker), unheardOf, r.command(unheardOf)}
			end(r)
			r.awaitExit()
			if _, err := os.Stat(r.dir); err == nil || slices.ContainsFunc(pids, alive) {
				t.Error("left behind:", err == nil, slices.IndexFunc(pids, alive))
			}
		}
	})
}

func TestAReplacedSidecarLeavesTheWorkers(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	worker := r.work("")
	r.hangUp()
	r.awaitExit()
	if _, err := os.Stat(r.dir); err != nil || !alive(worker) {
		t.Fatal(err, alive(worker))
	}
	r.must(syscall.Kill(worker, syscall.SIGKILL))
}

func TestCancelledTaskIsEnded(t *testing.T) {
	t.Parallel()
	r := begin(t, "sound", 5)
	worker := r.work("")
	command := r.command(worker)
	r.send(released(1, false))
	r.await("both to end", func() bool { return !alive(worker) && !alive(command) })
}

func TestTemplateLost(t *testing.T) {
	t.Parallel()
	for signal, reason := range map[syscall.Signal]string{syscall.SIGKILL: "killed by SIGKILL", syscall.SIGSTOP: "stopped"} {
		r := begin(t, "sound", 5)
		worker := r.work("")
		template := r.parent(worker)
		r.must(syscall.Kill(template, signal))
		if lost := r.next((*plugin.Order).GetTemplateLost); !strings.Contains(lost.GetReason(), reason) || !alive(worker) {
			t.Error(lost, alive(worker))
		}
		r.await("the template's end", func() bool { return !alive(template) })
	}
	lost := begin(t, "broken", 5).next((*plugin.Order).GetTemplateLost)
	if !strings.Contains(lost.GetReason(), "status 1") || !strings.Contains(lost.GetOutput(), "no ansible") {
		t.Error(lost)
	}
	// The shim gives up sooner on a template that has output to blame.
	if lost = begin(t, "killed", 5).next((*plugin.Order).GetTemplateLost); lost.GetOutput() != "" {
		t.Error(lost)
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	r := launch(t, "")
	r.attach("0.0.0")
	if _, err := r.stream.Recv(); status.Code(err) != codes.FailedPrecondition {
		t.Error(err)
	}
}
