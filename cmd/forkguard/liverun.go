package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forkguard/cmd/forkguard/internal/live"
	"forkguard/cmd/forkguard/internal/view"
	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

// liveRun is the run that top or fail was asked about.
type liveRun struct {
	live.Run
	*live.Client
}

// dialLiveRun reaches the run that an optional PID argument names, or else the only one.
func dialLiveRun(ctx context.Context, pidArgument []string) (*liveRun, error) {
	runs, err := live.Runs()
	if err != nil {
		return nil, err
	}
	problem := "several guarded runs are alive; add the PID of one"
	if len(pidArgument) > 0 {
		pid, err := strconv.Atoi(pidArgument[0])
		if err != nil {
			return nil, fmt.Errorf("%q is not a PID", pidArgument[0])
		}
		if i := slices.IndexFunc(runs, func(r live.Run) bool { return r.ControllerPID == pid || r.SidecarPID == pid }); i >= 0 {
			return dial(runs[i])
		}
		problem = fmt.Sprintf("pid %d is not a guarded run of yours; these are", pid)
	} else if len(runs) == 1 {
		return dial(runs[0])
	}
	if len(runs) == 0 {
		return nil, errors.New("you have no guarded run alive. " +
			"`forkguard report` shows the last one, and `forkguard diagnose` looks at an unguarded one")
	}
	return nil, fmt.Errorf("%s:\n%s", problem, view.LiveRuns(statuses(ctx, runs)))
}

func dial(run live.Run) (*liveRun, error) {
	client, err := run.Dial()
	return &liveRun{run, client}, err
}

func statuses(ctx context.Context, runs []live.Run) []*plugin.RunStatus {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	all := make([]*plugin.RunStatus, len(runs))
	var asking sync.WaitGroup
	for i, run := range runs {
		all[i] = &plugin.RunStatus{ControllerPid: int32(run.ControllerPID)}
		asking.Go(func() {
			if reached, err := dial(run); err == nil {
				defer func() { _ = reached.Close() }()
				if answer, err := reached.Status(ctx, &plugin.StatusRequest{}); err == nil {
					all[i] = answer
				}
			}
		})
	}
	asking.Wait()
	return all
}

// alive holds while a lost sidecar is being replaced, too.
func (r *liveRun) alive() bool {
	_, removed := os.Stat(r.Dir)
	controller, gone := procs.Read(r.ControllerPID)
	return removed == nil && gone == nil && controller.State != procs.Zombie
}

// explain words a failed call.
func (r *liveRun) explain(err error) error {
	switch failure := status.Convert(err); {
	case failure.Code() != codes.Unavailable && failure.Code() != codes.DeadlineExceeded:
		return errors.New(procs.Printable(failure.Message()))
	case !r.alive():
		return fmt.Errorf("run %d has ended; `forkguard report %[1]d` summarises it", r.ControllerPID)
	default:
		return fmt.Errorf("run %d did not answer (%s); `forkguard diagnose %[1]d` looks at it from outside",
			r.ControllerPID, procs.Printable(failure.Message()))
	}
}

func completeRunPID() ([]cobra.Completion, cobra.ShellCompDirective) {
	runs, _ := live.Runs()
	var pids []cobra.Completion
	for _, run := range runs {
		pids = append(pids, strconv.Itoa(run.ControllerPID))
	}
	return pids, cobra.ShellCompDirectiveNoFileComp
}
