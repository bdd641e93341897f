package diagnose

import (
	"context"
	"slices"
	"syscall"
	"time"

	"forkguard/cmd/forkguard/internal/live"
	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

const sidecarLimit = 5 * time.Second

// guard is what a run's sidecar and its processes' breadcrumbs tell. It is empty for an unguarded run.
type guard struct {
	guarded bool
	dir     string
	tasks   map[int]*plugin.TaskStatus // by worker; nil if the sidecar did not answer
	said    map[int]breadcrumbs.Breadcrumbs
}

func askSidecar(ctx context.Context, controller int, guarded bool) *guard {
	g := &guard{guarded: guarded, said: map[int]breadcrumbs.Breadcrumbs{}}
	if !guarded {
		return g
	}
	runs, _ := live.Runs()
	at := slices.IndexFunc(runs, func(r live.Run) bool { return r.ControllerPID == controller })
	if at < 0 {
		return g
	}
	g.dir = runs[at].Dir
	client, err := runs[at].Dial()
	if err != nil {
		return g
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, sidecarLimit)
	defer cancel()
	if status, err := client.Status(ctx, &plugin.StatusRequest{}); err == nil {
		g.tasks = map[int]*plugin.TaskStatus{}
		for _, task := range status.GetTasks() {
			g.tasks[int(task.GetPid())] = task
		}
	}
	return g
}

// inform adds what is known of each worker's alarms, handlers and descriptors.
func (g *guard) inform(members map[int]waitgraph.Member, snapshot *procs.Snapshot) {
	for pid, member := range members {
		worker := snapshot.Processes[pid]
		switch {
		case member.Role != waitgraph.Worker || worker == nil:
		case g.dir != "":
			g.said[pid] = breadcrumbs.Read(g.dir, pid)
			members[pid] = member.WithBreadcrumbs(g.said[pid], time.Now())
		case !g.guarded && snapshot.Processes[worker.Parent] != nil:
			// A handler that the controller has too was not set for this task's wait. Ansible's own dumps stacks.
			member.OwnSignals = snapshot.Processes[worker.Parent].Caught & procs.SignalSet(syscall.SIGUSR1, syscall.SIGUSR2)
			members[pid] = member
		}
	}
}

func (g *guard) knowsIdle(worker int) bool { return g.tasks != nil && g.tasks[worker] == nil }

// addTask names a worker's host and task. With adopt it takes the sidecar's word where that knows
// more, as it does of a target.
func (g *guard) addTask(finding Finding, adopt bool) Finding {
	task := g.tasks[finding.PID]
	if task == nil {
		return finding
	}
	finding.Host, finding.Task = procs.Printable(task.GetHost()), procs.Printable(task.GetName())
	kind := verdict.Kind(procs.Printable(task.GetKind()))
	if adopt && finding.Kind == verdict.Waiting && task.GetCause() != "" && (finding.client != nil || kind != verdict.Waiting) {
		finding.Kind, finding.WaitsOn = kind, procs.Printable(task.GetWaitsOn())
		finding.Cause, finding.Remedy = procs.Printable(task.GetCause()), procs.Printable(task.GetRemedy())
	}
	return finding
}
