package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// glancePatience is how long a status waits for the first look at a target.
const glancePatience = 1200 * time.Millisecond

// Status describes the run and its tasks in flight.
func (s *Supervisor) Status(ctx context.Context, _ *plugin.StatusRequest) (*plugin.RunStatus, error) {
	var run *plugin.RunStatus
	var controller inspect.Controller
	var running []inspect.Task
	var commands []remote.Task
	s.update(func() {
		run, controller, running, commands = s.summary(), s.describeController(), s.describeTasks(), s.describeCommands()
	})
	if run == nil {
		return nil, errOver
	}

	rows := map[uint32]*plugin.TaskStatus{}
	for _, row := range run.GetTasks() {
		rows[row.GetTask()] = row
	}
	heldUp := make(chan *verdict.Finding, 1)
	go func() { heldUp <- s.inspector.ExplainController(controller, len(running) > 0) }()
	ctx, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	seen := s.inspector.commands.Glance(ctx, commands)
	loads := s.loads.measure(running)
	for i, finding := range s.inspector.Explain(controller, running) {
		row := rows[running[i].ID]
		finding = seen[running[i].ID].Over(finding)
		row.Kind, row.WaitsOn, row.Cause, row.Remedy = string(finding.Kind), waitsOn(finding), finding.Cause, finding.Remedy
		row.CpuPercent, row.MemoryBytes = loads[i].cpuPercent, loads[i].memory
	}
	if finding := <-heldUp; finding != nil {
		run.ControllerKind, run.ControllerWaitsOn = string(finding.Kind), waitsOn(*finding)
	}
	return run, nil
}

// waitsOn adds the peer, which a notice's key leaves out so that hosts can share it.
func waitsOn(finding verdict.Finding) string {
	if finding.Peer != "" && strings.HasSuffix(finding.WaitsOn, "a socket") {
		return finding.WaitsOn + " to " + finding.Peer
	}
	return finding.WaitsOn
}

func (s *Supervisor) summary() *plugin.RunStatus {
	state, _ := s.countPool(false)
	run := &plugin.RunStatus{
		RunId: s.hello.GetRunId(), ControllerPid: int32(s.controller.PID), Mode: s.hello.GetMode(),
		Elapsed: time.Since(s.controller.Started()).Seconds(), Play: procs.Printable(s.play.GetName()), Hosts: s.play.GetHosts(),
		Task: procs.Printable(s.latestTask), Outcomes: maps.Clone(s.outcomes), IdleWorkers: int32(state.Idle),
	}
	for _, playbook := range s.hello.GetPlaybooks() {
		run.Playbooks = append(run.Playbooks, procs.Printable(playbook))
	}
	now := s.now()
	for _, t := range s.tasks {
		run.Tasks = append(run.Tasks, &plugin.TaskStatus{
			Task: t.GetTask(), Host: procs.Printable(t.GetHost()), Name: procs.Printable(t.GetName()),
			Pid: int32(t.pid), Watched: t.GetWatched(), Elapsed: (now - t.since).Seconds(),
		})
	}
	slices.SortFunc(run.Tasks, func(a, b *plugin.TaskStatus) int {
		return cmp.Or(cmp.Compare(b.GetElapsed(), a.GetElapsed()), cmp.Compare(a.GetTask(), b.GetTask()))
	})
	return run
}
