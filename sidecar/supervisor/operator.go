package supervisor

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// killPatience bounds the ending of a command on a target.
const killPatience = 5 * time.Second

var errOver = status.Error(codes.Unavailable, "the run is ending")

// Stacks returns the Python stacks of a worker or of the controller.
func (s *Supervisor) Stacks(_ context.Context, request *plugin.StacksRequest) (*plugin.StacksReply, error) {
	id, pid := s.controller.ID, int(request.GetPid())
	s.update(func() {
		if w := s.workers[pid]; w != nil && w.process != nil {
			id = w.process.ID
		}
	})
	if procs.Blind() {
		return nil, status.Error(codes.FailedPrecondition, procs.ErrBlind.Error())
	}
	if id.PID != pid {
		return nil, status.Errorf(codes.NotFound, "pid %d is neither a worker of this run nor its controller", pid)
	}
	stacks, err := inspect.Stacks(s.dir, id)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &plugin.StacksReply{Text: stacks.String()}, nil
}

// Fail fails a host's current task, and returns once the shim has its verdict.
func (s *Supervisor) Fail(ctx context.Context, request *plugin.FailRequest) (*plugin.FailReply, error) {
	var t *task
	host, outcome, err := procs.Printable(request.GetHost()), make(chan *plugin.Verdict, 1), errOver
	notKilled := make(chan error, 1)
	fail := func(t *task, waiting verdict.Finding, observation remote.Observation) {
		if request.GetKill() && observation.OnTarget() {
			t.endRemote = func() error {
				ctx, cancel := context.WithTimeout(context.Background(), killPatience)
				defer cancel()
				err := observation.Kill(ctx)
				notKilled <- err
				return err
			}
		}
		if !t.answered() {
			s.condemn(t, operatorVerdict(s.now()-t.since, waiting), waiting.Graph)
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
			fail(t, verdict.Finding{}, remote.Observation{})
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
		reply := &plugin.FailReply{TaskName: procs.Printable(t.GetName()), Verdict: v}
		if request.GetKill() && v.GetMayStillBeRunning() {
			reply.NotKilled = "it is privileged, or does not go through Ansible's ssh connection"
			if len(notKilled) > 0 {
				reply.NotKilled = fmt.Sprint(<-notKilled)
			}
		}
		return reply, nil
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
