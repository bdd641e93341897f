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

// sighting is one reading of a process's Python.
type sighting struct {
	pystack.Sight
	host string
	err  error
}

// see prefers py-spy, if it is given: that knows more interpreters, and finds a forked worker's host.
func see(ctx context.Context, pySpy string, pid int, options ...string) sighting {
	var seen sighting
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

// addStacks returns remarks on what it could not do. The controller's ruling is the first.
func addStacks(ctx context.Context, rulings []verdict.Ruling, guard *guard) (remarks []string) {
	pySpy, _ := exec.LookPath("py-spy")
	workers := rulings[1:]
	grave := func(r verdict.Ruling) int { return slices.Index([]bool{r.Kind != verdict.Waiting, true}, true) }
	slices.SortStableFunc(workers, func(a, b verdict.Ruling) int { return cmp.Compare(grave(a), grave(b)) })

	var failure error
	var group sync.WaitGroup
	group.Go(func() { failure = seeController(ctx, pySpy, &rulings[0]) })
	seen := make([]sighting, len(workers))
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
func seeController(ctx context.Context, pySpy string, ruling *verdict.Ruling) error {
	seen := see(ctx, pySpy, ruling.PID)
	informed := ruling.WithSight(seen.Sight)
	if !ruling.OwnWait() && informed.OwnWait() {
		time.Sleep(gap)
		again := ruling.WithSight(see(ctx, pySpy, ruling.PID).Sight)
		// A plugin that is only slow may move from line to line.
		if again.Cause != informed.Cause && (again.Kind != verdict.Waiting || again.Plugin != informed.Plugin || informed.Kind != verdict.Waiting) {
			return nil
		}
	}
	*ruling = informed
	return seen.err
}
