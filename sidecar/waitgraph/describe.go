package waitgraph

import (
	"cmp"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
)

// maxNodes keeps a diagram readable, and a record small.
const maxNodes = 16

// Label is its role, its module, or else its program.
func (v *Vertex) Label() string {
	switch {
	case v.Role == Controller:
		return "controller"
	case v.Role == Worker:
		return "worker"
	case v.Module != "":
		return "module " + procs.Printable(v.Module)
	default:
		return procs.Printable(v.Name)
	}
}

// Title names it in a sentence.
func (v *Vertex) Title() string {
	title := Node{PID: v.PID, Name: v.Label()}.Title()
	if v.Role == Controller || v.Role == Worker || v.Module != "" {
		return "the " + title
	}
	return title
}

// Doing is its Activity, with the Peer of a socket.
func (v *Vertex) Doing() string {
	if peer := v.Peer(); peer != "" {
		return v.Activity() + " to " + peer
	}
	return v.Activity()
}

// maxPeers bounds the peers named for one wait.
const maxPeers = 3

// Peer names the other end of each socket that its first lead waits on, as far as that is known.
func (v *Vertex) Peer() string {
	if len(v.Leads) == 0 || v.Leads[0].Wait.Call != procs.Transfer {
		return ""
	}
	var peers []string
	for _, file := range v.Leads[0].Wait.Files {
		peer := cmp.Or(file.Remote, file.Server)
		if file.Remote != "" && file.Server != "" {
			peer += ", held by " + file.Server
		}
		if peer != "" && !slices.Contains(peers, peer) && len(peers) < maxPeers {
			peers = append(peers, peer)
		}
	}
	return procs.Printable(strings.Join(peers, " or "))
}

// Activity says what its first lead does, without regard to any other process.
func (v *Vertex) Activity() string {
	if len(v.Leads) == 0 {
		return "is ending"
	}
	switch thread := v.Leads[0]; {
	case v.State == procs.Stopped && v.Traced:
		return "is stopped by a debugger"
	case thread.State == procs.Stopped:
		return "is stopped"
	case thread.State == procs.Uninterruptible:
		return "is in uninterruptible I/O"
	default:
		return doing(thread.Wait)
	}
}

var doings = map[procs.Call]string{
	procs.NoCall: "is running", procs.Sleep: "sleeps", procs.Pause: "waits for a signal",
	procs.Reap: "waits for a child", procs.Accept: "waits for a connection",
	procs.Futex: "waits on a thread lock", procs.SharedFutex: "waits on a shared lock",
	procs.Flock: "waits for a file lock", procs.RecordLock: "waits for a file lock",
	procs.OtherCall: "waits in the kernel", procs.Unseen: "does something that cannot be seen",
}

func doing(wait procs.Wait) string {
	if wait.Call != procs.Transfer {
		return doings[wait.Call]
	}
	switch files := wait.Files; {
	case slices.ContainsFunc(files, procs.File.IsSocket):
		return "waits on a socket"
	case ReadsTerminal(wait):
		return "reads a terminal"
	case slices.ContainsFunc(files, procs.File.IsPipe):
		return "waits on a pipe"
	}
	return "waits on a descriptor"
}

// ReadsTerminal reports whether input on a terminal is all that the wait is for.
func ReadsTerminal(wait procs.Wait) bool {
	other := func(f procs.File) bool { return !f.IsTerminal() || f.Write }
	return wait.Call == procs.Transfer && len(wait.Files) > 0 && !slices.ContainsFunc(wait.Files, other)
}

// Label reads between the names of its two ends.
func (l Link) Label() string {
	switch l.Via {
	case PipeRead:
		return "reads a pipe held by"
	case PipeWrite:
		return "writes to a pipe read by"
	case Lock:
		return "waits for a lock on " + procs.Printable(l.File.Target) + " held by"
	case Terminal:
		return "waits on a terminal run by"
	case Request:
		return "waits for an answer from"
	case Child:
		return "waits for its child"
	default:
		return "has the child"
	}
}

func (l Link) String() string {
	if l.From.PID == l.To.PID {
		return l.From.Title() + " " + l.Label() + " itself"
	}
	return l.From.Title() + " " + l.Label() + " " + l.To.Title()
}

// shown returns the links worth a line, the most telling first. A process that waits for
// no other one, or for none that can be seen, is most likely waiting for its children.
func (v *Vertex) shown() []Link {
	links := slices.DeleteFunc(slices.Clone(v.waits), func(l Link) bool {
		return l.Minor || l.Via == Terminal && !v.Stuck || l.To.PID == v.PID && l.Via != Lock && !v.Stuck
	})
	// Whoever else holds it, a process that is stuck on its own descriptor would stay so.
	if own := slices.IndexFunc(links, func(l Link) bool { return l.To.PID == v.PID }); own >= 0 && v.Stuck && len(links) > maxNodes {
		return links[own : own+1]
	}
	if len(links) == 0 && v.Role != Controller && !v.Stuck {
		links = slices.DeleteFunc(slices.Clone(v.Links), func(l Link) bool { return l.Via != SignalFromChild })
	}
	rank := func(l Link) int {
		return slices.Index([]bool{l.To.PID == v.PID && v.Stuck, l.To.Parent == v.PID, l.To.PID != v.PID, true}, true)
	}
	slices.SortStableFunc(links, func(a, b Link) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.To.Start, a.To.Start))
	})
	return slices.CompactFunc(links, func(a, b Link) bool { return a.To == b.To })
}

// Chain is a path of waits. It has no link if its first process waits for no other.
type Chain struct {
	Links []Link
	Last  *Vertex // where it ends; one that came before if it is a cycle
	Cycle bool
}

// Chain follows v's waits to their end, by way of a given vertex unless that is nil.
func (v *Vertex) Chain(by *Vertex) Chain {
	chain := Chain{Links: v.pathTo(by, (*Vertex).shown), Last: v}
	seen := map[int]bool{v.PID: true}
	for _, link := range chain.Links {
		chain.Last, seen[link.To.PID] = link.To, true
	}
	for !chain.Cycle {
		links := chain.Last.shown()
		if len(links) == 0 {
			break
		}
		chain.Links, chain.Last = append(chain.Links, links[0]), links[0].To
		chain.Cycle, seen[chain.Last.PID] = seen[chain.Last.PID], true
	}
	return chain
}

// Escape returns the shortest path to a free vertex, and that vertex, which is nil if v is stuck.
func (v *Vertex) Escape() ([]Link, *Vertex) {
	for _, helper := range v.Helpers() {
		if helper.Free {
			return v.pathTo(helper, func(v *Vertex) []Link { return v.Links }), helper
		}
	}
	return nil, nil
}

func (v *Vertex) pathTo(goal *Vertex, linksOf func(*Vertex) []Link) []Link {
	if goal == nil || goal.PID == v.PID {
		return nil
	}
	reached := map[*Vertex]Link{}
	walk([]*Vertex{v}, func(from *Vertex) []*Vertex {
		if _, found := reached[goal]; found {
			return nil
		}
		links := linksOf(from)
		for _, link := range links {
			if _, found := reached[link.To]; !found && link.To.PID != v.PID {
				reached[link.To] = link
			}
		}
		return targets(links)
	})
	var path []Link
	for link, found := reached[goal]; found; link, found = reached[link.From] {
		path = append(path, link)
	}
	slices.Reverse(path)
	return path
}

// Lines gives one line a wait.
func (c Chain) Lines() []string {
	lines := make([]string, 0, len(c.Links)+1)
	for _, link := range c.Links {
		lines = append(lines, link.String())
	}
	if !c.Cycle {
		lines = append(lines, c.Last.Title()+" "+c.Last.Doing())
	}
	return lines
}

// Diagram draws v's waits, as far as there is room.
func (v *Vertex) Diagram() Diagram {
	diagram := Diagram{Edges: []Edge{}}
	vertices, drawn := []*Vertex{v}, map[int]bool{v.PID: true}
	for i := 0; i < len(vertices); i++ {
		from := vertices[i]
		node, links := Node{PID: from.PID, Name: from.Label(), Stuck: from.Stuck}, from.shown()
		if len(links) == 0 || links[0].Via == SignalFromChild {
			node.State = from.Doing()
		}
		diagram.Nodes = append(diagram.Nodes, node)
		for _, link := range links {
			if !drawn[link.To.PID] && len(vertices) < maxNodes {
				vertices, drawn[link.To.PID] = append(vertices, link.To), true
			}
			if drawn[link.To.PID] {
				diagram.Edges = append(diagram.Edges, Edge{from.PID, link.To.PID, link.Label()})
			}
		}
	}
	return diagram
}
