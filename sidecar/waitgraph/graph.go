package waitgraph

import (
	"cmp"
	"slices"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
)

// Role is a process's part in the run.
type Role int

// The roles.
const (
	Bystander Role = iota
	Controller
	Worker
	Sidecar
)

// Member is what is known of a process beyond the snapshot.
type Member struct {
	Role Role
	// Aside are threads that cannot end its waits, such as the shim's.
	Aside []int
	// OwnSignals are caught for some other end than to wake it: by the shim, or to dump stacks.
	OwnSignals procs.Signals
	// Runs is the module that a worker has last sent off.
	Runs string
	// Busy says that it goes on whatever its threads show, as a controller does whose Aside threads serve it.
	Busy bool
	// Guarded says that it notes its alarms, so that the next two are known.
	Guarded      bool
	AlarmPending bool
	Alarmed      bool     // it has noted some alarm, which accounts for a SIGALRM handler
	Inherited    []int    // descriptors that came with its fork
	ForkThreads  []string // the controller's threads at its fork
}

// WithBreadcrumbs adds what the process says of itself. Read that after the snapshot: an alarm is noted before the wait that it ends.
func (m Member) WithBreadcrumbs(said breadcrumbs.Breadcrumbs, now time.Time) Member {
	m.Guarded, m.OwnSignals = m.Guarded || said.Found, m.OwnSignals|said.Dumps
	m.AlarmPending, m.Alarmed = said.AlarmPending(now), said.Alarmed
	m.Inherited, m.ForkThreads, m.Runs = said.Inherited, said.Threads, said.Module
	return m
}

// Via is the way in which one process can end another's wait.
type Via int

// The ways.
const (
	PipeRead Via = iota
	PipeWrite
	Lock
	Terminal
	Request
	Child
	SignalFromChild
	SignalFromParent
)

// Link says that To can end a wait of From.
type Link struct {
	From, To *Vertex
	Via      Via
	TID      int        // the thread that waits; 0 for a signal
	File     procs.File // what it waits on
	Held     procs.File // To's descriptor
	// Minor marks a holder whose parent is a holder too, and so says little more.
	Minor bool
}

// Vertex is a live process.
type Vertex struct {
	*procs.Process
	Member
	// Module is the Ansible module that it runs, as its own command line or else its worker tells.
	Module string
	Links  []Link
	// Leads are the threads whose waits are the process's: the main one, or those that it waits for.
	Leads []procs.Thread
	// Free says that it can go on with no help from any vertex; Mover is a thread that shows it, if one does.
	Free  bool
	Mover *procs.Thread
	// Stuck says that neither it nor any vertex that could help it is free.
	Stuck bool
	// Doubts say what could end its wait unseen. Any doubt forbids a proof.
	Doubts []string
	waits  []Link
	// taskModule says that it is the module of a guarded worker, whose task is lost if an alarm kills it.
	taskModule bool

	// The same links by their ends alone, since hundreds of workers can all be linked to each other.
	index                    int
	helpers, awaits, waiters []*Vertex
}

// Graph is who waits for whom in one snapshot.
type Graph struct {
	Snapshot *procs.Snapshot
	Vertices map[int]*Vertex
	holders  map[string][]holding
}

type holding struct {
	vertex *Vertex
	file   procs.File
}

// Build makes the graph of a snapshot. Processes that are not among members are bystanders.
func Build(snapshot *procs.Snapshot, members map[int]Member) *Graph {
	graph := &Graph{Snapshot: snapshot, Vertices: map[int]*Vertex{}, holders: map[string][]holding{}}
	var vertices []*Vertex
	for _, pid := range snapshot.PIDs() {
		if process := snapshot.Processes[pid]; process.State != procs.Zombie {
			vertex := &Vertex{Process: process, Member: members[pid], Module: process.Module, index: len(vertices)}
			graph.Vertices[pid] = vertex
			vertices = append(vertices, vertex)
			for _, file := range process.Holds {
				graph.holders[file.Target] = append(graph.holders[file.Target], holding{vertex, file})
			}
		}
	}
	var free []*Vertex
	for _, vertex := range vertices {
		graph.recogniseModule(vertex)
		graph.link(vertex, members)
		vertex.helpers = targets(vertex.Links)
		vertex.lead(vertex.Leads)
		for _, link := range vertex.Links {
			link.To.waiters = append(link.To.waiters, vertex)
		}
		if vertex.Stuck = true; vertex.Free {
			free = append(free, vertex)
		}
	}
	// Any one helper is enough: whoever shares a locking descriptor may unlock it, and any writer may write.
	for _, vertex := range walk(free, func(v *Vertex) []*Vertex { return v.waiters }) {
		vertex.Stuck = false
	}
	return graph
}

// recogniseModule gives a module that runs on this machine what its worker knows of it.
func (g *Graph) recogniseModule(v *Vertex) {
	if v.Role != Bystander || v.Module == "" && !v.Piped {
		return
	}
	above := g.Vertices[v.Parent]
	for steps := len(g.Vertices); above != nil && above.Role == Bystander && steps > 0; steps-- {
		if v.Piped && procs.IsPython(above.Name) {
			return // some module's own command
		}
		above = g.Vertices[above.Parent]
	}
	if above != nil && above.Role == Worker {
		// One Ansible sets the same handlers in its workers and its modules.
		v.Module, v.OwnSignals = cmp.Or(v.Module, above.Runs), above.OwnSignals
		v.taskModule = v.Module != "" && above.Guarded
	}
}

// walk returns start and all that next leads to from there, nearest first.
func walk(start []*Vertex, next func(*Vertex) []*Vertex) []*Vertex {
	var found []*Vertex
	var seen []bool
	visit := func(vertices []*Vertex) {
		for _, vertex := range vertices {
			if vertex.index >= len(seen) {
				seen = append(seen, make([]bool, vertex.index+1-len(seen))...)
			}
			if !seen[vertex.index] {
				seen[vertex.index], found = true, append(found, vertex)
			}
		}
	}
	visit(start)
	for i := 0; i < len(found); i++ {
		visit(next(found[i]))
	}
	return found
}

func targets(links []Link) []*Vertex {
	vertices := make([]*Vertex, len(links))
	for i, link := range links {
		vertices[i] = link.To
	}
	return vertices
}

// Helpers returns v and every vertex that could end its wait, however indirectly, nearest first.
func (v *Vertex) Helpers() []*Vertex {
	return walk([]*Vertex{v}, func(v *Vertex) []*Vertex { return v.helpers })
}

// Dependants returns v and every vertex whose wait it could end.
func (v *Vertex) Dependants() []*Vertex {
	return walk([]*Vertex{v}, func(v *Vertex) []*Vertex { return v.waiters })
}

// Awaited returns v and every vertex that its leads wait for, however indirectly, nearest first.
func (v *Vertex) Awaited() []*Vertex {
	return walk([]*Vertex{v}, func(v *Vertex) []*Vertex { return v.awaits })
}

// Waits returns the links of its leads, which the caller must not change.
func (v *Vertex) Waits() []Link { return v.waits }

func (v *Vertex) lead(threads []procs.Thread) {
	v.Leads, v.waits = threads, slices.DeleteFunc(slices.Clone(v.Links), func(link Link) bool {
		return !slices.ContainsFunc(threads, func(t procs.Thread) bool { return t.TID == link.TID })
	})
	v.awaits = targets(v.waits)
}

// Counted returns its threads, less those set aside.
func (v *Vertex) Counted() []procs.Thread {
	return slices.DeleteFunc(slices.Clone(v.Threads), func(t procs.Thread) bool { return slices.Contains(v.Aside, t.TID) })
}

// Through returns v as it looks when thread is the one that matters.
func (v *Vertex) Through(thread procs.Thread) *Vertex {
	view := *v
	view.lead([]procs.Thread{thread})
	return &view
}

// Outward returns the waits that lead from v's descendants, or from v, to other processes.
func (g *Graph) Outward(v *Vertex) []Link {
	var links []Link
	for _, process := range g.Snapshot.Tree(v.PID) {
		if from := g.Vertices[process.PID]; from != nil {
			links = append(links, slices.DeleteFunc(slices.Clone(from.waits), func(l Link) bool { return g.Below(l.To, v) })...)
		}
	}
	return links
}

// Below reports whether v is ancestor or descends from it.
func (g *Graph) Below(v, ancestor *Vertex) bool {
	for steps := len(g.Vertices); v != nil && steps > 0; steps-- {
		if v.PID == ancestor.PID {
			return true
		}
		v = g.Vertices[v.Parent]
	}
	return false
}
