package verdict

import (
	"fmt"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// Ruling is a finding with what its caller needs in order to act on it.
type Ruling struct {
	Finding
	// Stuck says that the later snapshot alone shows no way on, and that nothing seen casts doubt on that.
	Stuck bool
	// Spared says that ending another worker will free this one.
	Spared bool
	// Running says that the worker, or something that it waits for, was not blocked.
	Running bool
	Leak    *Leak // set for a pipe that an orphan holds
	// Holders are the workers that keep open a pipe which the controller waits on.
	Holders []int
	// InheritedEnds are the write ends that forks merely inherited, and whose closing would end the wait.
	InheritedEnds []PipeEnd
	// BlockedModule is the pid of a module on this machine whose stacks are worth reading, or 0.
	BlockedModule int
	// Question says that the controller has asked one of Ansible's own.
	Question bool
	// ofController says whose stacks WithStacks will be given.
	ofController, guarded bool
	// elsewhere says that the wait is for another process.
	elsewhere  bool
	lastModule string
}

// PipeEnd is a process's descriptor.
type PipeEnd struct {
	Holder procs.ID
	FD     int
}

// OwnWait reports whether a controller is held up by something else than its tasks, which have findings of their own.
func (r Ruling) OwnWait() bool {
	return r.Question || r.Kind != Prompt && (r.Kind != Waiting || r.Plugin != "")
}

// Judge applies the rules to two snapshots of one run.
type Judge struct {
	Now     *waitgraph.Graph
	before  *waitgraph.Graph // nil if there is only one snapshot
	members map[int]waitgraph.Member
}

// NewJudge takes the earlier snapshot, which may be nil, and the later. With one alone nothing is proven.
func NewJudge(before, now *procs.Snapshot, members map[int]waitgraph.Member) *Judge {
	judge := &Judge{Now: waitgraph.Build(now, members), members: members}
	if before != nil {
		judge.before = waitgraph.Build(before, members)
	}
	return judge
}

// earlier returns the same process in the earlier snapshot, or nil.
func (j *Judge) earlier(v *waitgraph.Vertex) *waitgraph.Vertex {
	if j.before == nil {
		return nil
	}
	if then := j.before.Vertices[v.PID]; then != nil && then.ID == v.ID {
		return then
	}
	return nil
}

// threadStill reports whether the thread is not known to have run between the snapshots.
func (j *Judge) threadStill(v *waitgraph.Vertex, thread procs.Thread) bool {
	if j.before == nil {
		return true
	}
	then := j.earlier(v)
	if then == nil {
		return false
	}
	was, found := then.Thread(thread.TID)
	return found && was.State == thread.State && was.Switches == thread.Switches && thread.State != procs.Running
}

// still is threadStill for every thread that counts, with none come or gone.
func (j *Judge) still(v *waitgraph.Vertex) bool {
	threads := v.Counted()
	if then := j.earlier(v); then != nil && len(then.Counted()) != len(threads) {
		return false
	}
	return !slices.ContainsFunc(threads, func(t procs.Thread) bool { return !j.threadStill(v, t) })
}

// proof says whether v is stuck with no progress between the snapshots, and what casts doubt on that.
func (j *Judge) proof(v *waitgraph.Vertex) (stuck bool, doubts []string) {
	if !v.Stuck {
		return false, nil
	}
	for _, helper := range v.Helpers() {
		then := j.earlier(helper)
		if !j.still(helper) || then != nil && !then.Stuck {
			return false, nil
		}
		doubts = append(doubts, helper.Doubts...)
		if then != nil {
			doubts = append(doubts, then.Doubts...)
		}
	}
	slices.Sort(doubts)
	return true, slices.Compact(doubts)
}

// settle makes a finding proven if nothing casts doubt on it, and otherwise says what does.
func (j *Judge) settle(ruling *Ruling, doubts []string) {
	if len(doubts) == 0 && j.before != nil {
		ruling.Certainty = Proven
		ruling.Evidence = append(ruling.Evidence, "no process that could end the wait has run between two looks, or has a timer")
	}
	ruling.Evidence = append(ruling.Evidence, doubts[:min(len(doubts), maxListed)]...)
}

// describe starts a ruling on v with its chain of waits, which passes by way of by unless that is nil.
func (j *Judge) describe(kind Kind, v, by *waitgraph.Vertex) Ruling {
	chain := v.Chain(by)
	ruling := Ruling{ofController: v.Role == waitgraph.Controller, Finding: Finding{
		Kind: kind, Certainty: Suspected, PID: v.PID, Waits: chain.Lines(), Graph: v.Diagram(),
	}}
	ruling.guarded, ruling.elsewhere = v.Guarded, slices.ContainsFunc(chain.Links, func(l waitgraph.Link) bool { return l.To.PID != v.PID })
	ruling.noteModule(v, chain)
	waiter := v // the module says more than the worker that waits for it
	if at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.From.Module != "" }); at >= 0 {
		waiter = chain.Links[at].From
	}
	switch last := chain.Last; {
	case chain.Cycle:
		ruling.Cause, ruling.WaitsOn = strings.Join(ruling.Waits, ", and "), "a cycle of waits"
		if len(chain.Links) > 2 {
			ruling.Cause = fmt.Sprintf("%s waits on a cycle of processes, in which %s", v.Title(), chain.Links[len(chain.Links)-1])
		}
	case len(chain.Links) == 0:
		ruling.Cause, ruling.WaitsOn = v.Title()+" "+v.Doing(), "the "+v.Label()+", which "+v.Activity()
		ruling.Peer = v.Peer()
	default:
		ruling.Cause = fmt.Sprintf("%s waits for %s, which %s", waiter.Title(), last.Title(), last.Doing())
		ruling.WaitsOn, ruling.Peer = last.Label()+", which "+last.Activity(), last.Peer()
	}
	if at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.Via == waitgraph.Lock }); at >= 0 {
		ruling.Cause, ruling.WaitsOn = chain.Links[at].String(), "a lock on "+procs.Printable(chain.Links[at].File.Target)
	}
	return ruling
}

// admit says what could not be seen of the processes that v waits for.
func (r *Ruling) admit(v *waitgraph.Vertex) {
	for _, vertex := range append(v.Awaited(), v.Chain(nil).Last) {
		if vague(vertex) {
			r.Evidence = append(r.Evidence, fmt.Sprintf(waitgraph.NoRights, vertex.Title()))
			return
		}
	}
}

// maxListed bounds the names or remarks of one kind in a finding.
const maxListed = 4

func titles(vertices []*waitgraph.Vertex) string {
	var names []string
	for _, vertex := range vertices {
		names = append(names, vertex.Title())
	}
	return list(names)
}

func list(names []string) string {
	if len(names) > maxListed {
		names = append(names[:maxListed-1:maxListed-1], fmt.Sprintf("%d more", len(names)-maxListed+1))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

func pids(vertices []*waitgraph.Vertex) []int {
	found := make([]int, len(vertices))
	for i, vertex := range vertices {
		found[i] = vertex.PID
	}
	return found
}
