package verdict

import (
	"fmt"
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

const exitRemedy = "Have the plugin stop its thread when its work is done, or make it a daemon thread."

// Worker rules on the worker of a task that has no result yet.
func (j *Judge) Worker(pid int) Finding {
	v := j.Now.Vertices[pid]
	if v == nil {
		return Gone(pid)
	}
	// An orphan that merely seems stuck, as many a daemon does, is a leak like any other.
	rules := []rule{j.stopped, j.orphanLeak, j.deadEnd, j.outputBlocked, j.prompt}
	stuck := beyondDoubt(v)
	if stuck {
		rules = []rule{j.deadEnd}
	}
	finding := j.first(v, rules)
	finding.Stuck = stuck
	finding.Running = slices.ContainsFunc(v.Awaited(), func(v *waitgraph.Vertex) bool {
		return len(v.Leads) > 0 && v.Leads[0].Wait.Call == procs.NoCall
	})
	return finding
}

type rule func(*waitgraph.Vertex) (Finding, bool)

// first gives the finding of the first rule that applies, or else says what v is waiting on.
func (j *Judge) first(v *waitgraph.Vertex, rules []rule) Finding {
	for _, rule := range rules {
		if finding, found := rule(v); found {
			return finding
		}
	}
	finding := j.describe(Waiting, v, nil)
	finding.admit(v)
	return finding
}

// AnsweredWorker rules on a worker whose result has arrived, so that it should be idle or gone.
func (j *Judge) AnsweredWorker(pid int) Finding {
	v := j.Now.Vertices[pid]
	if v == nil {
		return Gone(pid)
	}
	if len(v.Leads) == 0 || !v.Stuck && v.Threads[0].Wait.Call != procs.Futex {
		return j.first(v, nil)
	}
	return j.exitBlocked(v, nil)
}

// Gone is the finding on a process that has ended.
func Gone(pid int) Finding {
	return Finding{
		Kind: Waiting, Certainty: Suspected, PID: pid, Cause: fmt.Sprintf("the process (pid %d) has ended", pid), WaitsOn: "nothing",
	}
}

func beyondDoubt(v *waitgraph.Vertex) bool {
	return v.Stuck && !slices.ContainsFunc(v.Helpers(), func(h *waitgraph.Vertex) bool { return len(h.Doubts) > 0 })
}

func (j *Judge) stopped(v *waitgraph.Vertex) (Finding, bool) {
	if v.State != procs.Stopped || v.Traced || !j.still(v) {
		return Finding{}, false
	}
	if controller := j.controller(); controller != nil && controller.State == procs.Stopped {
		return Finding{}, false
	}
	finding := j.describe(WorkerStopped, v, nil)
	finding.Cause = v.Title() + " was stopped by a signal, and the controller is still running"
	finding.Remedy, finding.Culprits = "Continue it with SIGCONT, and find out what stopped it.", []int{v.PID}
	return finding, true
}

func (j *Judge) controller() *waitgraph.Vertex {
	for pid, member := range j.members {
		if member.Role == waitgraph.Controller {
			return j.Now.Vertices[pid]
		}
	}
	return nil
}

// prompt finds a process of the task that reads a terminal, and has done so in both snapshots.
func (j *Judge) prompt(v *waitgraph.Vertex) (Finding, bool) {
	asks := func(v *waitgraph.Vertex) bool {
		return v != nil && len(v.Leads) > 0 && waitgraph.ReadsTerminal(v.Leads[0].Wait)
	}
	for _, reader := range append(v.Awaited(), v.Chain(nil).Last) {
		// Before 2.15 a timed pause is a read that an alarm ends.
		timedPause := reader == v && (v.AlarmPending || !v.Guarded && v.Caught.Has(sigalrm))
		if !asks(reader) || timedPause || !j.Now.Below(reader, v) || j.before != nil && !asks(j.earlier(reader)) {
			continue
		}
		finding := j.describePrompt(v, reader)
		finding.admit(v)
		return finding, true
	}
	return Finding{}, false
}

func (j *Judge) describePrompt(v, reader *waitgraph.Vertex) Finding {
	finding := j.describe(Prompt, v, reader)
	finding.Cause = fmt.Sprintf("%s is waiting for an answer on the terminal %s", reader.Title(), procs.Printable(reader.Leads[0].Wait.Files[0].Target))
	finding.WaitsOn, finding.Culprits = reader.Label()+", which reads a terminal", []int{reader.PID}
	finding.Remedy = "Answer it if you can see the question. Otherwise give the program its answer in advance, or run it in its non-interactive mode."
	return finding
}

// outputBlocked finds a thread that has not got on with a write to standard output or error.
func (j *Judge) outputBlocked(v *waitgraph.Vertex) (Finding, bool) {
	for _, thread := range v.Threads {
		at := slices.IndexFunc(thread.Wait.Files, func(f procs.File) bool { return f.Write && !f.Read && (f.FD == 1 || f.FD == 2) })
		if at < 0 || thread.Wait.Call != procs.Transfer || thread.Wait.Vague && v.Role != waitgraph.Controller || !j.threadStill(v, thread) {
			continue
		}
		file, view := thread.Wait.Files[at], v.Through(thread)
		var readers []*waitgraph.Vertex
		for _, link := range view.Waits() {
			if link.File.FD == file.FD && link.To != v && !link.Minor {
				readers = append(readers, link.To)
			}
		}
		finding := j.describe(OutputBlocked, view, nil)
		finding.Cause = fmt.Sprintf("%s cannot write to its standard %s, because ", v.Title(), []string{1: "output", 2: "error"}[file.FD])
		finding.WaitsOn, finding.Remedy = "the reader of its output", "Let the reader go on (scroll or quit a pager), or send the output to a file."
		switch {
		case file.IsTerminal():
			finding.Cause += "the terminal takes no more"
			finding.Remedy = "Press Ctrl-Q if the terminal was paused with Ctrl-S, or check the connection to it."
		case len(readers) > 0:
			finding.Cause += titles(readers) + " is not reading it"
			finding.Culprits = pids(readers)
		default:
			finding.Cause += "its reader, which cannot be seen, is not reading"
		}
		finding.admit(view)
		return finding, true
	}
	return Finding{}, false
}

// exitBlocked rules on a process whose work is done. threads are the names of those that keep it, if known.
func (j *Judge) exitBlocked(v *waitgraph.Vertex, threads []string) Finding {
	finding := j.describe(ExitBlocked, v, nil)
	keeper := "a thread"
	if len(threads) > 0 {
		keeper = "the thread " + procs.Printable(list(threads))
	}
	if len(threads) > 0 || len(v.Counted()) > 1 {
		finding.Cause = fmt.Sprintf("%s has done its work, and %s keeps it from exiting", v.Title(), keeper)
	} else {
		finding.Cause = "the work is done, but " + finding.Cause
	}
	finding.WaitsOn, finding.Culprits = "a thread, at exit", []int{v.PID}
	finding.Remedy = exitRemedy
	finding.Stuck = beyondDoubt(v)
	if stuck, doubts := j.proof(v); stuck {
		j.settle(&finding, doubts)
	} else {
		finding.admit(v)
	}
	return finding
}
