package supervisor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/encoding"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
)

// send reports one batch, each event written as the shim writes it.
func (r *rig) send(events ...string) {
	r.Helper()
	at := float64(time.Now().UnixMicro()) / 1e6
	for i, event := range events {
		events[i] = fmt.Sprintf(`{"at": %f, %s}`, at, event)
	}
	var report plugin.Report
	r.must(encoding.GetCodec(plugin.JSONSubtype).Unmarshal([]byte(`{"events": [`+strings.Join(events, ",")+`]}`), &report))
	r.must(r.stream.Send(&report))
}

func queued(task int, more string) string {
	return fmt.Sprintf(`"queued": {"task": %d, "host": "h%d", "name": "work"%s}`, task, task, more)
}

func started(task, pid int) string {
	return fmt.Sprintf(`"started": {"task": %d, "pid": %d}`, task, pid)
}

func answered(task int) string { return fmt.Sprintf(`"answered": {"task": %d, "outcome": "ok"}`, task) }

func released(task int, reusable bool) string {
	return fmt.Sprintf(`"released": {"task": %d, "reusable": %t}`, task, reusable)
}

func abandoned(task int, cause, more string) string {
	return fmt.Sprintf(`"abandoned": {"task": %d, "cause": %q%s}`, task, cause, more)
}

func (r *rig) forked() (pids []int) {
	text, _ := os.ReadFile(filepath.Join(r.scratch, "workers"))
	for word := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

// join waits for the next worker, and tells the sidecar that it has connected.
func (r *rig) join() int {
	r.Helper()
	r.await("a worker", func() bool { return len(r.forked()) > r.joined })
	pid := r.forked()[r.joined]
	r.joined++
	r.send(fmt.Sprintf(`"joined": {"pid": %d}`, pid))
	return pid
}

// work starts task 1 on the next worker, and returns once the sidecar knows.
func (r *rig) work(more string) int {
	r.Helper()
	r.send(queued(1, more))
	return r.startOn(1, r.join())
}

func (r *rig) startOn(task, pid int) int {
	r.Helper()
	r.send(started(task, pid))
	r.await("the task to show", func() bool {
		for _, row := range r.status().GetTasks() {
			if int(row.GetPid()) == pid {
				return true
			}
		}
		return false
	})
	return pid
}

func (r *rig) status() *plugin.RunStatus {
	r.Helper()
	status, err := r.client.Status(r.Context(), &plugin.StatusRequest{})
	r.must(err)
	return status
}

// next waits for an order of one kind, passing over the others.
func (r *rig) next[T any](kind func(*plugin.Order) *T) *T {
	r.Helper()
	for timeout := time.After(patience); ; {
		select {
		case order := <-r.orders:
			if found := kind(order); found != nil {
				return found
			}
		case <-timeout:
			r.Fatalf("no %T came", new(T))
		}
	}
}

func (r *rig) verdictSays(parts ...string) *plugin.Verdict {
	r.Helper()
	verdict := r.next((*plugin.Order).GetVerdict)
	for _, part := range parts {
		if !strings.Contains(verdict.GetMsg(), part) {
			r.Errorf("%q is not in %v", part, verdict)
		}
	}
	return verdict
}

// quietFor fails on any order within a time; only waiting can show an absence.
func (r *rig) quietFor(duration time.Duration) {
	r.Helper()
	select {
	case order := <-r.orders:
		r.Fatal("unexpected order:", order)
	case <-time.After(duration):
	}
}

func (r *rig) note(pid int, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, fmt.Sprint(pid, ".breadcrumbs")), []byte(text), 0o600))
}

// command starts a process, and notes it as a worker's.
func (r *rig) command(worker int) int {
	pid := r.spawn("sleep", "60").Process.Pid
	r.note(worker, fmt.Sprintf("#command %d %f\n", pid, lifetime.Now().Seconds()))
	return pid
}
