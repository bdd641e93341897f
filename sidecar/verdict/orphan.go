package verdict

import (
	"fmt"
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// OrphanRemedy is the remedy for a pipe that an orphan holds.
const OrphanRemedy = "Redirect the background process's output (>/dev/null 2>&1), or start it with async or a service manager."

// Leak is a task that waits only for output which processes left behind by its command could write.
type Leak struct {
	Readers []*waitgraph.Vertex
	Holders []*waitgraph.Vertex // empty if none could be seen
	// CPU is that of the holders, their descendants, and whoever may be a holder unseen.
	CPU map[procs.ID]time.Duration
	// Working says that one of those is on a CPU, in I/O or stopped, so that its silence means nothing.
	Working bool
	// Certain says that the waits and some holder were seen, and not inferred, and that no holder can be unlisted.
	Certain bool
}

func (j *Judge) orphanLeak(v *waitgraph.Vertex) (Finding, bool) {
	leak := findLeak(j.Now, v)
	if leak == nil {
		return Finding{}, false
	}
	if j.before != nil && (j.earlier(v) == nil || findLeak(j.before, j.earlier(v)) == nil) {
		return Finding{}, false
	}
	reader := leak.Readers[0]
	finding := j.describe(LeakedPipe, v, reader)
	finding.Leak, finding.Culprits = leak, pids(leak.Holders)
	holders := "a process that cannot be seen"
	finding.WaitsOn = "output that an orphan holds open"
	if len(leak.Holders) > 0 {
		holders = titles(leak.Holders)
		finding.WaitsOn = "output that the orphan " + leak.Holders[0].Label() + " holds open"
	}
	finding.Cause = fmt.Sprintf("the command has exited, but left behind %s holding its output open, and %s waits for that to close", holders, reader.Title())
	for _, link := range reader.Waits() {
		if len(finding.Evidence) < maxListed && !link.Minor {
			finding.Evidence = append(finding.Evidence, holding(link, "the pipe's write end")...)
		}
	}
	if len(j.Now.Snapshot.Hidden) > 0 {
		finding.Evidence = append(finding.Evidence, j.Now.HiddenNote())
	}
	finding.admit(v)
	finding.Remedy = OrphanRemedy
	return finding, true
}

// findLeak follows the worker's waits through its own descendants. Every branch must end at a leak.
func findLeak(graph *waitgraph.Graph, worker *waitgraph.Vertex) *Leak {
	leak, seen := &Leak{Certain: !graph.Snapshot.Partial, CPU: map[procs.ID]time.Duration{}}, map[*waitgraph.Vertex]bool{}
	var blocked func(v *waitgraph.Vertex) bool
	blocked = func(v *waitgraph.Vertex) bool {
		if seen[v] {
			return true
		}
		seen[v] = true
		if leak.add(graph, worker, v) {
			return true
		}
		var below []*waitgraph.Vertex
		for _, link := range v.Links {
			awaited := slices.Contains(v.Waits(), link) || link.Via == waitgraph.SignalFromChild && vague(v)
			if awaited && link.To != v && graph.Below(link.To, worker) {
				below = append(below, link.To)
			}
		}
		leak.Certain = leak.Certain && !vague(v)
		elsewhere := slices.ContainsFunc(v.Leads, func(t procs.Thread) bool { return t.Wait.Call != procs.Reap && !readsPipes(t.Wait) })
		return len(below) > 0 && (!elsewhere || vague(v)) && !slices.ContainsFunc(below, func(v *waitgraph.Vertex) bool { return !blocked(v) })
	}
	if !blocked(worker) || len(leak.Readers) == 0 {
		return nil
	}
	leak.measure(graph.Snapshot)
	return leak
}

func vague(v *waitgraph.Vertex) bool {
	return slices.ContainsFunc(v.Leads, func(t procs.Thread) bool { return t.Wait.Vague || t.Wait.Call == procs.Unseen })
}

func readsPipes(wait procs.Wait) bool {
	pipe := func(f procs.File) bool { return f.IsPipe() && f.Read }
	if wait.Vague {
		return wait.Call != procs.Flock && slices.ContainsFunc(wait.Files, pipe)
	}
	return wait.Call == procs.Transfer && !slices.ContainsFunc(wait.Files, func(f procs.File) bool { return !pipe(f) })
}

// MayReadLeak reports, from a process and its children alone, whether it waits on pipes although
// its command has exited. Only then is it worth looking for their holders.
func MayReadLeak(graph *waitgraph.Graph, v *waitgraph.Vertex) bool {
	if len(v.Leads) == 0 || slices.ContainsFunc(v.Leads, func(t procs.Thread) bool { return !readsPipes(t.Wait) }) {
		return false
	}
	// A child that is not in the snapshot may be hidden, and alive.
	return hasZombie(graph, v) || len(v.Children) == 0 && !v.MayHaveChildren
}

func hasZombie(graph *waitgraph.Graph, v *waitgraph.Vertex) bool {
	return slices.ContainsFunc(v.Children, func(pid int) bool {
		child := graph.Snapshot.Processes[pid]
		return child != nil && child.State == procs.Zombie
	})
}

// add takes v as a reader if orphans are all that it waits for.
func (l *Leak) add(graph *waitgraph.Graph, worker, v *waitgraph.Vertex) bool {
	if !MayReadLeak(graph, v) {
		return false
	}
	// What is older than the worker, or came by a descriptor that the worker inherited, its command did not leave.
	orphaned := func(link waitgraph.Link) bool {
		inherited := v == worker && slices.Contains(v.Inherited, link.File.FD)
		return link.To.Role == waitgraph.Bystander && link.To.Start >= worker.Start && !graph.Below(link.To, worker) && !inherited
	}
	links := v.Waits()
	if vague(v) { // only some of these pipes are being read
		links = slices.DeleteFunc(slices.Clone(links), func(link waitgraph.Link) bool {
			return slices.ContainsFunc(v.Waits(), func(o waitgraph.Link) bool { return o.File.FD == link.File.FD && !orphaned(o) })
		})
	}
	unseen := len(v.Waits()) == 0 && v.Searched && len(graph.Snapshot.Hidden) > 0 && hasZombie(graph, v)
	if len(links) == 0 && !unseen || slices.ContainsFunc(links, func(link waitgraph.Link) bool { return !orphaned(link) }) {
		return false
	}
	l.Readers, l.Certain = append(l.Readers, v), l.Certain && !unseen && !vague(v)
	for _, link := range links {
		if !slices.Contains(l.Holders, link.To) {
			l.Holders = append(l.Holders, link.To)
		}
	}
	return true
}

func (l *Leak) measure(snapshot *procs.Snapshot) {
	suspects := map[int]procs.Status{}
	for _, status := range snapshot.Hidden {
		suspects[status.PID] = status
	}
	for _, holder := range l.Holders {
		for _, process := range snapshot.Tree(holder.PID) {
			suspects[process.PID] = process.Status
			l.Working = l.Working || slices.ContainsFunc(process.Threads, func(t procs.Thread) bool { return t.State != procs.Sleeping })
		}
	}
	for _, status := range suspects {
		l.CPU[status.ID] = status.CPU
		l.Working = l.Working || status.Traced || status.State != procs.Sleeping && status.State != procs.Zombie
	}
	l.Working = l.Working || slices.ContainsFunc(l.Readers, func(v *waitgraph.Vertex) bool { return v.Traced })
}
