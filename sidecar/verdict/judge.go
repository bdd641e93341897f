package verdict

import (
	"fmt"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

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
func (j *Judge) settle(finding *Finding, doubts []string) {
	if len(doubts) == 0 && j.before != nil {
		finding.Certainty = Proven
		finding.Evidence = append(finding.Evidence, "no process that could end the wait has run between two looks, or has a timer")
	}
	finding.Evidence = append(finding.Evidence, doubts[:min(len(doubts), maxListed)]...)
}

// describe starts a finding on v with its chain of waits, which passes by way of by unless that is nil.
func (j *Judge) describe(kind Kind, v, by *waitgraph.Vertex) Finding {
	chain := v.Chain(by)
	finding := Finding{
		Kind: kind, Certainty: Suspected, PID: v.PID, Waits: chain.Lines(), Graph: v.Diagram(),
		ofController: v.Role == waitgraph.Controller,
	}
	finding.guarded, finding.elsewhere = v.Guarded, slices.ContainsFunc(chain.Links, func(l waitgraph.Link) bool { return l.To.PID != v.PID })
	finding.noteModule(v, chain)
	waiter := v // the module says more than the worker that waits for it
	if at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.From.Module != "" }); at >= 0 {
		waiter = chain.Links[at].From
	}
	switch last := chain.Last; {
	case chain.Cycle:
		finding.Cause, finding.WaitsOn = strings.Join(finding.Waits, ", and "), "a cycle of waits"
		if len(chain.Links) > 2 {
			finding.Cause = fmt.Sprintf("%s waits on a cycle of processes, in which %s", v.Title(), chain.Links[len(chain.Links)-1])
		}
	case len(chain.Links) == 0:
		finding.Cause, finding.WaitsOn = v.Title()+" "+v.Doing(), "the "+v.Label()+", which "+v.Activity()
		finding.Peer = v.Peer()
	default:
		finding.Cause = fmt.Sprintf("%s waits for %s, which %s", waiter.Title(), last.Title(), last.Doing())
		finding.WaitsOn, finding.Peer = last.Label()+", which "+last.Activity(), last.Peer()
	}
	if at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.Via == waitgraph.Lock }); at >= 0 {
		finding.Cause, finding.WaitsOn = chain.Links[at].String(), "a lock on "+procs.Printable(chain.Links[at].File.Target)
	}
	return finding
}

// admit says what could not be seen of the processes that v waits for.
func (f *Finding) admit(v *waitgraph.Vertex) {
	for _, vertex := range append(v.Awaited(), v.Chain(nil).Last) {
		if vague(vertex) {
			f.Evidence = append(f.Evidence, fmt.Sprintf(waitgraph.NoRights, vertex.Title()))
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
