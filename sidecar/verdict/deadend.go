package verdict

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

const sigalrm = syscall.SIGALRM

const spawnRemedy = "Or set forkguard_mode: spawn."

// deadEnd rules on a process that nothing can wake, and names the kind after what closes the circle.
func (j *Judge) deadEnd(v *waitgraph.Vertex) (Finding, bool) {
	stuck, doubts := j.proof(v)
	if !stuck {
		return Finding{}, false
	}
	peers, behind := circle(v)
	if behind != nil {
		finding := j.describe(Waiting, v, behind)
		finding.Spared = true
		return finding, true
	}
	var finding Finding
	if link, found := findWait(v, func(l waitgraph.Link) bool { return l.Via == waitgraph.Terminal && !l.File.Write }); found {
		finding = j.describePrompt(v, link.From)
		finding.Cause += ", which nobody can type on"
		finding.Evidence = []string{fmt.Sprintf("the terminal's other side is held by %s, which is itself waiting", link.To.Title())}
		finding.Remedy = "Give the program its answer in advance, or run it in its non-interactive mode."
	} else if link, found := findWait(v, func(l waitgraph.Link) bool { return l.Via == waitgraph.Lock }); found {
		finding = j.leakedLock(v, link)
	} else if link, found := findWait(v, j.inheritedPipe); found {
		finding = j.leakedEnd(v, link)
	} else {
		finding = j.deadlock(v)
	}
	if finding.Culprits == nil {
		finding.Culprits = []int{v.PID}
	}
	finding.Spared = spared(v, peers)
	j.settle(&finding, doubts)
	return finding, true
}

// circle returns the run's other processes that v waits for and that wait for v. If v waits for
// one that does not wait for v, it is only queued behind that one, which is returned instead.
func circle(v *waitgraph.Vertex) (peers []*waitgraph.Vertex, behind *waitgraph.Vertex) {
	if blocksItself(v) {
		return nil, nil
	}
	dependants := map[*waitgraph.Vertex]bool{}
	for _, dependant := range v.Dependants() {
		dependants[dependant] = true
	}
	for _, helper := range v.Helpers()[1:] {
		if helper.Role == waitgraph.Bystander {
			continue
		}
		if !dependants[helper] {
			return nil, helper
		}
		peers = append(peers, helper)
	}
	return peers, nil
}

// blocksItself reports whether v would stay blocked although every other process had ended.
func blocksItself(v *waitgraph.Vertex) bool {
	for _, thread := range v.Counted() {
		own := func(file procs.File) bool {
			return slices.ContainsFunc(v.Links, func(l waitgraph.Link) bool { return l.To == v && l.TID == thread.TID && l.File == file })
		}
		files := thread.Wait.Files
		if thread.Wait.Call != procs.Futex && (len(files) == 0 || slices.ContainsFunc(files, func(f procs.File) bool { return !own(f) })) {
			return false
		}
	}
	return true
}

// spared picks one worker of a circle to be ended: one that is lost anyway, or else the newest.
func spared(v *waitgraph.Vertex, peers []*waitgraph.Vertex) bool {
	return slices.ContainsFunc(peers, func(peer *waitgraph.Vertex) bool {
		newer := peer.Start > v.Start || peer.Start == v.Start && peer.PID > v.PID
		return peer.Role == waitgraph.Worker && (newer || blocksItself(peer))
	})
}

func findWait(v *waitgraph.Vertex, test func(waitgraph.Link) bool) (waitgraph.Link, bool) {
	for _, vertex := range v.Awaited() {
		links := vertex.Waits()
		for _, own := range []bool{true, false} { // a process's own descriptor explains the most
			if at := slices.IndexFunc(links, func(l waitgraph.Link) bool { return test(l) && (l.To == vertex) == own }); at >= 0 {
				return links[at], true
			}
		}
	}
	return waitgraph.Link{}, false
}

// inheritedPipe reports whether a read waits on a write end that a worker got at its fork. Without
// the worker's word for it, that is so if the reader is not a command that the worker started.
func (j *Judge) inheritedPipe(link waitgraph.Link) bool {
	if link.Via != waitgraph.PipeRead || link.To.Role != waitgraph.Worker {
		return false
	}
	if link.To.Guarded {
		return slices.Contains(link.To.Inherited, link.Held.FD)
	}
	return link.From.Role != waitgraph.Controller && (link.From == link.To || !j.Now.Below(link.From, link.To))
}

func (j *Judge) leakedLock(v *waitgraph.Vertex, link waitgraph.Link) Finding {
	finding := j.describe(LeakedLock, v, link.From)
	name := procs.Printable(link.File.Target)
	finding.WaitsOn, finding.Culprits = "a lock on "+name, []int{link.To.PID}
	finding.Evidence = holding(link, "the lock")
	finding.Remedy = "Take the locks in the same order everywhere, and release each before waiting for anything else."
	finding.Cause = link.String() + ", which can never release it"
	if link.To == link.From {
		finding.Cause = fmt.Sprintf("%s waits for a lock on %s that it holds itself, through descriptor %d", link.From.Title(), name, link.Held.FD)
		if slices.Contains(link.To.Inherited, link.Held.FD) {
			finding.Cause += ", which it inherited at its fork"
		}
		finding.Remedy = "Release the lock with LOCK_UN: closing the file leaves it held while a copy is open."
	}
	if slices.Contains(link.To.Inherited, link.Held.FD) || !link.To.Guarded && link.To.Role == waitgraph.Worker {
		finding.Remedy += " " + spawnRemedy
	}
	return finding
}

func (j *Judge) leakedEnd(v *waitgraph.Vertex, link waitgraph.Link) Finding {
	finding := j.describe(LeakedPipe, v, link.From)
	finding.Cause = fmt.Sprintf("%s waits for the end of a pipe that %s inherited at its fork and keeps open", link.From.Title(), link.To.Title())
	if link.To == link.From {
		finding.Cause = link.From.Title() + " waits for the end of a pipe that it keeps open itself"
	}
	finding.WaitsOn, finding.Evidence = "a pipe that a worker inherited", holding(link, "the pipe's write end")
	for _, wait := range link.From.Waits() {
		if wait.File == link.File && j.inheritedPipe(wait) {
			finding.InheritedEnds = append(finding.InheritedEnds, PipeEnd{wait.To.ID, wait.Held.FD})
		}
	}
	finding.Remedy = "Have the plugin close the pipe in forked children (os.register_at_fork), or not wait for its end. " + spawnRemedy
	return finding
}

func holding(link waitgraph.Link, what string) []string {
	evidence := fmt.Sprintf("%s holds %s as descriptor %d", link.To.Title(), what, link.Held.FD)
	if slices.Contains(link.To.Inherited, link.Held.FD) {
		evidence += ", which it inherited from the controller at the fork"
	}
	return []string{evidence}
}

func (j *Judge) deadlock(v *waitgraph.Vertex) Finding {
	finding := j.describe(Deadlock, v, nil)
	chain := v.Chain(nil)
	if chain.Cycle {
		finding.Remedy = "Read a child's output while waiting for it, and close its input first, as subprocess's communicate() does."
		return finding
	}
	last := chain.Last
	finding.Cause = last.Title() + " waits on a lock that no thread is left to release"
	finding.Evidence = []string{fmt.Sprintf("every thread of %s (%d in all) waits on a lock private to the process", last.Title(), len(last.Counted()))}
	finding.Remedy, finding.Culprits = "Fix the code that takes the lock, which the stacks show.", []int{last.PID}
	// Ansible's own threads are alive at every fork, and so explain little.
	threads := slices.DeleteFunc(slices.Clone(last.ForkThreads), func(name string) bool {
		return strings.HasSuffix(name, "(results_thread_main)") || strings.HasSuffix(name, "(accepter)") || name == "ThreadPoolExecutor-0_0"
	})
	if len(threads) > 0 {
		finding.Cause = fmt.Sprintf("%s, forked while the controller ran %s, waits on a lock that no thread is left to release", last.Title(), procs.Printable(list(threads)))
		finding.Evidence = append(finding.Evidence, "a fork copies locks but not their threads, and these were alive at the fork: "+procs.Printable(strings.Join(last.ForkThreads, ", ")))
	}
	if last.Role == waitgraph.Worker && (!last.Guarded || len(threads) > 0) {
		finding.Remedy = "If a plugin's thread held the lock at the fork, renew it (os.register_at_fork). " + spawnRemedy
	}
	return finding
}
