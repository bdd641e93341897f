// Package diagnose explains a run from outside. It reads /proc, and sends no signal.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

const (
	// gap is the least time between the starts of the two snapshots.
	gap = 300 * time.Millisecond
)

// Options say how far to look.
type Options struct {
	Stacks      bool          // read Python stacks
	RemoteLimit time.Duration // for each target of an ssh task; 0 leaves the targets alone
}

// Diagnosis is all that was found of one run, the gravest first.
type Diagnosis struct {
	Controller int       `json:"controller"`
	Workers    int       `json:"workers"`
	Findings   []Finding `json:"findings"`
	Remarks    []string  `json:"remarks,omitempty"`
}

// Finding adds what only a look from outside gives.
type Finding struct {
	verdict.Finding
	Task    string           `json:"task,omitempty"`    // its name, in a guarded run
	Command string           `json:"command,omitempty"` // would free the run
	Effect  string           `json:"effect,omitempty"`  // what else that command does
	Target  *verdict.Finding `json:"target,omitempty"`  // on the task's host, with that host's pids
	client  *remote.Client
}

// Healthy reports whether nothing but waiting was found.
func (d Diagnosis) Healthy() bool {
	return !slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Kind != verdict.Waiting })
}

// Run diagnoses the run that pid belongs to, or with 0 this user's only run. An error says why it could not look.
func Run(ctx context.Context, pid int, options Options) (Diagnosis, error) {
	diagnosis, err := look(ctx, pid, options)
	// Stacks are read last. If the hang began after the snapshots, new ones may show what the callback waits for.
	if slices.ContainsFunc(diagnosis.Findings, func(f Finding) bool { return f.Kind == verdict.CallbackBlocked }) {
		diagnosis, err = look(ctx, diagnosis.Controller, options)
	}
	if options.RemoteLimit > 0 {
		probeTargets(ctx, diagnosis.Findings, options.RemoteLimit)
	} else if slices.ContainsFunc(diagnosis.Findings, func(f Finding) bool { return f.client != nil && f.Kind == verdict.Waiting && f.Task == "" }) {
		diagnosis.Remarks = append(diagnosis.Remarks, "From here a hung ssh task looks like a slow one: add --remote to look at its target.")
	}
	slices.SortStableFunc(diagnosis.Findings, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return diagnosis, err
}

func look(ctx context.Context, pid int, options Options) (Diagnosis, error) {
	started := time.Now()
	table, err := procs.ReadTable()
	if err != nil {
		return Diagnosis{}, err
	}
	controller, err := findController(table, pid)
	if err != nil {
		return Diagnosis{}, err
	}
	roles := members(table, controller.PID)
	before, err := take(table, controller.ID)
	if err != nil {
		return Diagnosis{}, err
	}
	time.Sleep(gap - time.Since(started))
	if err := table.Refresh(); err != nil {
		return Diagnosis{}, err
	}
	maps.Copy(roles, members(table, controller.PID))
	now, err := take(table, controller.ID)
	if err != nil {
		return Diagnosis{}, err
	}
	guard := askSidecar(ctx, controller.PID, roles[controller.PID].Guarded)
	guard.inform(roles, now)
	return explain(ctx, verdict.NewJudge(before, now, roles), controller.PID, guard, options), nil
}

func take(table *procs.Table, controller procs.ID) (*procs.Snapshot, error) {
	collector := procs.NewCollector(table)
	collector.Readers = runtime.NumCPU()
	collector.AddTree(controller.PID)
	switch err := collector.Readable(controller.PID); {
	case errors.Is(err, procs.ErrGone) || !controller.Alive():
		return nil, fmt.Errorf("the run (pid %d) has just ended", controller.PID)
	case err != nil:
		return nil, fmt.Errorf("no permission to look at pid %d (%w); run this as its user or as root", controller.PID, err)
	}
	collector.SearchMachine(collector.PIDs(), controller)
	collector.Describe(collector.PIDs())
	return &collector.Snapshot, nil
}

func explain(ctx context.Context, judge *verdict.Judge, controller int, guard *guard, options Options) Diagnosis {
	diagnosis := Diagnosis{Controller: controller}
	findings := []verdict.Finding{judge.Controller(controller)}
	for _, pid := range judge.Now.Snapshot.PIDs() {
		if v := judge.Now.Vertices[pid]; v != nil && v.Role == waitgraph.Worker && !guard.knowsIdle(pid) {
			findings = append(findings, judge.Worker(pid))
			diagnosis.Workers++
		}
	}
	if guard.guarded && guard.tasks == nil {
		diagnosis.Remarks = append(diagnosis.Remarks, "The run's sidecar did not answer, so some of these workers may be idle.")
	}
	if options.Stacks {
		diagnosis.Remarks = append(diagnosis.Remarks, addStacks(ctx, findings, guard)...)
	}
	for _, found := range findings {
		// A controller that waits for its workers has nothing to add.
		if found.PID != controller || found.Kind != verdict.Waiting || found.OwnWait() || diagnosis.Workers == 0 {
			finding := complete(judge.Now, found, guard.guarded)
			lookedAtLater := finding.client != nil && options.RemoteLimit > 0
			diagnosis.Findings = append(diagnosis.Findings, guard.addTask(finding, !lookedAtLater))
		}
	}
	return diagnosis
}

func rank(f Finding) int {
	return slices.Index([]bool{f.Certainty == verdict.Proven, f.Kind != verdict.Waiting, true}, true)
}

func complete(graph *waitgraph.Graph, bare verdict.Finding, guarded bool) Finding {
	finding := Finding{Finding: bare}
	if v := graph.Vertices[bare.PID]; v != nil && v.Role == waitgraph.Worker {
		if client, found := remote.FindClient(graph, bare.PID); found {
			finding.client, finding.Host = &client, cmp.Or(finding.Host, procs.Printable(client.Host))
		}
	}
	if !bare.Spared {
		finding.Command, finding.Effect = freeingCommand(graph, bare, guarded)
	}
	return finding
}
