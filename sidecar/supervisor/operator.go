package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
	"forkguard/sidecar/failure"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

var errOver = status.Error(codes.Unavailable, "the run is ending")

// Status describes the run and its tasks in flight.
func (s *Supervisor) Status(context.Context, *plugin.StatusRequest) (*plugin.RunStatus, error) {
	var run *plugin.RunStatus
	var controller inspect.Controller
	var running []inspect.Task
	s.update(func() { run, controller, running = s.summary(), s.describeController(), s.describeTasks() })
	if run == nil {
		return nil, errOver
	}

	rows := map[uint32]*plugin.TaskStatus{}
	for _, row := range run.GetTasks() {
		rows[row.GetTask()] = row
	}
	loads := s.meter.measure(running)
	for i, finding := range s.inspector.Explain(controller, running) {
		row := rows[running[i].ID]
		row.Kind, row.WaitsOn = string(finding.Kind), finding.WaitsOn
		row.CpuPercent, row.MemoryBytes = loads[i].cpuPercent, loads[i].memory
	}
	return run, nil
}

func (s *Supervisor) summary() *plugin.RunStatus {
	state, _ := s.census(false)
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

// Stacks returns the Python stacks of a worker or of the controller.
func (s *Supervisor) Stacks(_ context.Context, request *plugin.StacksRequest) (*plugin.StacksReply, error) {
	id, pid := s.controller.ID, int(request.GetPid())
	s.update(func() {
		if w := s.workers[pid]; w != nil && w.process != nil {
			id = w.process.ID
		}
	})
	if lifetime.Blind() {
		return nil, status.Error(codes.FailedPrecondition, lifetime.ErrBlind.Error())
	}
	if id.PID != pid {
		return nil, status.Errorf(codes.NotFound, "pid %d is neither a worker of this run nor its controller", pid)
	}
	stacks, err := notes.FetchStacks(s.dir, id)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &plugin.StacksReply{Text: stacks.String()}, nil
}

// Fail fails a host's current task, and returns once the shim has its verdict.
func (s *Supervisor) Fail(ctx context.Context, request *plugin.FailRequest) (*plugin.FailReply, error) {
	var t *task
	host, outcome, err := procs.Printable(request.GetHost()), make(chan *plugin.Verdict, 1), errOver
	fail := func(t *task, waiting verdict.Finding) {
		if !t.answered() {
			s.condemn(t, &sentence{failure.Operator(s.now()-t.since, waiting), waiting.Graph})
		}
	}
	s.update(func() {
		if t, err = s.currentTask(host, request.GetTask()); err != nil {
			return
		}
		t.waiters = append(t.waiters, outcome)
		if t.running() {
			s.explainThen([]*task{t}, fail)
		} else {
			fail(t, verdict.Finding{})
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case v := <-outcome:
		if v == nil {
			return nil, status.Errorf(codes.Aborted, "the task of %s ended before it could be failed", host)
		}
		return &plugin.FailReply{TaskName: procs.Printable(t.GetName()), Verdict: v}, nil
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// currentTask finds a host's oldest task that has no result, by the host's printable name.
func (s *Supervisor) currentTask(host string, only uint32) (current *task, err error) {
	for id, t := range s.tasks {
		if procs.Printable(t.GetHost()) == host && !t.answered() && (only == 0 || id == only) &&
			(current == nil || id < current.GetTask()) {
			current = t
		}
	}
	switch {
	case current != nil:
		return current, nil
	case only != 0:
		return nil, status.Errorf(codes.NotFound, "that task of %s is no longer in flight", host)
	}
	return nil, status.Errorf(codes.NotFound, "%s has no task in flight", host)
}
