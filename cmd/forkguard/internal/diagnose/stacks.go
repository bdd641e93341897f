package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"forkguard/sidecar/inspect"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/verdict"
)

// maxSpied bounds the workers that py-spy is run on. Those with a finding come first.
const maxSpied = 8

// stackReading is one reading of a process's Python.
type stackReading struct {
	pystack.Sight
	host string
	err  error
}

// see prefers py-spy, if it is given: that knows more interpreters, and finds a forked worker's host.
func see(ctx context.Context, pySpy string, pid int, options ...string) stackReading {
	var seen stackReading
	seen.Sight, seen.err = pystack.Read(pid)
	if pySpy == "" {
		return seen
	}
	if stacks, host, err := spy(ctx, pySpy, pid, options...); err == nil {
		seen.Stacks, seen.host, seen.err = stacks, host, nil
	} else if seen.err != nil {
		seen.err = fmt.Errorf("py-spy: %w", err)
	}
	return seen
}

// addStacks returns remarks on what it could not do. The controller's finding is the first.
func addStacks(ctx context.Context, findings []verdict.Finding, guard *guard) (remarks []string) {
	pySpy, _ := exec.LookPath("py-spy")
	workers := findings[1:]
	grave := func(r verdict.Finding) int { return slices.Index([]bool{r.Kind != verdict.Waiting, true}, true) }
	slices.SortStableFunc(workers, func(a, b verdict.Finding) int { return cmp.Compare(grave(a), grave(b)) })

	var failure error
	var group sync.WaitGroup
	group.Go(func() { failure = seeController(ctx, pySpy, &findings[0]) })
	seen := make([]stackReading, len(workers))
	for i, worker := range workers {
		if i >= maxSpied {
			seen[i] = see(ctx, "", worker.PID)
			continue
		}
		// Each l shows 128 more characters of a variable, and the host's name is some way into the task's.
		group.Go(func() { seen[i] = see(ctx, pySpy, worker.PID, "-"+strings.Repeat("l", 200)) })
	}
	group.Wait()

	var jobs inspect.Jobs
	for i, worker := range workers {
		workers[i] = inspect.Inform(worker, seen[i].Sight, guard.said[worker.PID], &jobs)
		workers[i].Host = seen[i].host
	}
	// Every worker runs the controller's Python, and one that could not be read has as a rule just ended.
	if failure != nil {
		remarks = append(remarks, fmt.Sprintf("No Python stacks, and so no plugin's name: %v.", failure))
	}
	switch {
	case pySpy != "":
	case failure != nil:
		remarks = append(remarks, "Install py-spy, which may be able to read them.")
	case len(workers) > 0 && !guard.guarded:
		remarks = append(remarks, "Install py-spy to see each worker's inventory host.")
	}
	return remarks
}

// seeController lets stacks make a finding only if they stay the same: a healthy controller is often in a plugin.
func seeController(ctx context.Context, pySpy string, finding *verdict.Finding) error {
	seen := see(ctx, pySpy, finding.PID)
	informed := finding.WithSight(seen.Sight)
	if !finding.OwnWait() && informed.OwnWait() {
		time.Sleep(gap)
		again := finding.WithSight(see(ctx, pySpy, finding.PID).Sight)
		// A plugin that is only slow may move from line to line.
		if again.Cause != informed.Cause && (again.Kind != verdict.Waiting || again.Plugin != informed.Plugin || informed.Kind != verdict.Waiting) {
			return nil
		}
	}
	*finding = informed
	return seen.err
}
