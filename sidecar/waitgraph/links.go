package waitgraph

import (
	"fmt"
	"slices"
	"syscall"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
)

// wakeSignals are caught in order to be woken, whereas the others ask a process to stop or to
// report. Real-time signals, from 34 on, count too, but for ours.
var wakeSignals = procs.SignalSet(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGIO) | (1<<64-1<<33)&^procs.SignalSet(breadcrumbs.OwnStack, breadcrumbs.LetGo)

// link finds all that could end v's wait. Whatever is not understood leaves v free.
func (g *Graph) link(v *Vertex, members map[int]Member) {
	threads := v.Counted()
	v.Leads = leads(threads)
	for i, thread := range threads {
		if closed := g.linkThread(v, thread); !closed && v.Mover == nil {
			v.Free, v.Mover = true, &threads[i]
		}
	}
	// A timer that kills a guarded process ends no wait of its task but by failing it.
	timed := slices.ContainsFunc(v.Timers, func(signal int) bool { return !v.Guarded || signal != int(syscall.SIGKILL) })
	if len(threads) == 0 || v.Busy || v.Traced || v.AlarmPending || timed || v.Role == Sidecar {
		v.Free = true
	}
	g.linkFamily(v, members)
	if !v.Free {
		v.Doubts = g.doubts(v, threads)
	}
}

func leads(threads []procs.Thread) []procs.Thread {
	if len(threads) == 0 {
		return nil
	}
	if threads[0].Wait.Call == procs.Futex {
		others := slices.DeleteFunc(slices.Clone(threads), func(t procs.Thread) bool { return t.Wait.Call == procs.Futex })
		if len(others) > 0 {
			return others
		}
	}
	return threads[:1]
}

// linkThread reports whether only the vertices that it has linked can end the thread's wait.
func (g *Graph) linkThread(v *Vertex, thread procs.Thread) bool {
	wait, closed := thread.Wait, false
	switch wait.Call {
	case procs.Futex:
		closed = true
	case procs.Reap:
		closed = g.linkChildren(v, thread)
	case procs.Transfer, procs.Flock, procs.RecordLock, procs.Unseen:
		held := 0
		for _, file := range wait.Files {
			if g.linkHolders(v, thread, file) {
				held++
			}
		}
		// A record lock covers a range, so a holder that was found may not be the one in the way.
		closed = held > 0 && (wait.Call == procs.Flock || wait.Call == procs.Transfer && held == len(wait.Files))
	default:
	}
	return closed && thread.State == procs.Sleeping && !wait.Timed
}

func (g *Graph) linkChildren(v *Vertex, thread procs.Thread) bool {
	found, missing := false, false
	for _, pid := range v.Children {
		if thread.Wait.Child != 0 && thread.Wait.Child != pid {
			continue
		}
		if child := g.Vertices[pid]; child != nil {
			v.Links, found = append(v.Links, Link{From: v, To: child, Via: Child, TID: thread.TID}), true
		} else {
			missing = true
		}
	}
	return found && !missing
}

func (g *Graph) linkHolders(v *Vertex, thread procs.Thread, file procs.File) bool {
	call := thread.Wait.Call
	if server := g.Vertices[file.Peer]; server != nil {
		v.Links = append(v.Links, Link{From: v, To: server, Via: Request, TID: thread.TID, File: file})
		return true
	}
	if !file.HasHolders(call) {
		return false
	}
	via := PipeWrite
	switch {
	case call == procs.Flock || call == procs.RecordLock:
		via = Lock
	case !file.IsPipe():
		via = Terminal
	case file.Read:
		via = PipeRead
	}
	first, linked := len(v.Links), map[int]bool{}
	for _, holder := range g.holders[file.Target] {
		if holder.file.Answers(call, file) && !linked[holder.vertex.PID] {
			linked[holder.vertex.PID] = true
			v.Links = append(v.Links, Link{From: v, To: holder.vertex, Via: via, TID: thread.TID, File: file, Held: holder.file})
		}
	}
	for i := first; i < len(v.Links); i++ {
		to := v.Links[i].To
		// Every worker inherits the read end of the result pipe, and none reads it.
		inherited := to.Role == Bystander || via == PipeWrite && to.Role == Worker
		v.Links[i].Minor = inherited && to.Parent != v.PID && linked[to.Parent]
	}
	return len(linked) > 0
}

// linkFamily allows for a child that signals its parent, and for a parent that ends its child, as timeout(1) does.
func (g *Graph) linkFamily(v *Vertex, members map[int]Member) {
	for _, pid := range v.Children {
		switch child, process := g.Vertices[pid], g.Snapshot.Processes[pid]; {
		case members[pid].Role != Bystander: // workers and the sidecar never wake the controller by a signal
		case child != nil:
			v.Links = append(v.Links, Link{From: v, To: child, Via: SignalFromChild})
		case process == nil:
			v.Free = true
		}
	}
	if v.Role != Bystander {
		return
	}
	if parent := g.Vertices[v.Parent]; parent != nil && (parent.PID != 1 || parent.Role != Bystander) {
		v.Links = append(v.Links, Link{From: v, To: parent, Via: SignalFromParent})
	} else if v.Parent != 1 {
		v.Free = true
	}
}

func (g *Graph) doubts(v *Vertex, threads []procs.Thread) []string {
	var doubts []string
	doubt := func(holds bool, format string) {
		if holds {
			doubts = append(doubts, fmt.Sprintf(format, v.Title()))
		}
	}
	some := func(test func(procs.Wait) bool) bool {
		return slices.ContainsFunc(threads, func(t procs.Thread) bool { return test(t.Wait) })
	}
	onFiles := some(func(w procs.Wait) bool { return len(w.Files) > 0 })
	onlyFutexes := !some(func(w procs.Wait) bool { return w.Call != procs.Futex })
	catchesAlarm := v.Caught.Has(syscall.SIGALRM)

	doubt(some(func(w procs.Wait) bool { return w.Vague }), NoRights)
	doubt(!v.Guarded && (onlyFutexes && !v.taskModule || catchesAlarm), "%s may have set an alarm, which cannot be seen from outside")
	doubt(v.Guarded && catchesAlarm && !v.Alarmed, "%s catches SIGALRM, and native code may have set an alarm")
	doubt(v.catchesWakeSignal(), "%s catches a signal that another process may send to wake it")
	doubt(onFiles && !v.Searched, "not every process was searched for what %s waits on")
	doubt(v.MayHaveChildren, "%s may have a child that /proc does not list")
	if onFiles && len(g.Snapshot.Hidden) > 0 {
		doubts = append(doubts, g.HiddenNote())
	}
	return doubts
}

func (v *Vertex) catchesWakeSignal() bool { return v.Caught&wakeSignals&^v.OwnSignals != 0 }

// MayAwaitSignal reports whether an alarm or another process may be what ends its wait.
func (v *Vertex) MayAwaitSignal() bool { return v.Caught.Has(syscall.SIGALRM) || v.catchesWakeSignal() }

// NoRights is the format of the remark that a process's calls could not be read.
const NoRights = "the system calls of %s could not be read (that needs Linux and ptrace rights), so its timeouts and descriptors are not certain"

// HiddenNote says which processes kept their descriptors from us. There must be one.
func (g *Graph) HiddenNote() string {
	hidden := g.Snapshot.Hidden
	others := ""
	if len(hidden) > 1 {
		others = fmt.Sprintf(" and %d more", len(hidden)-1)
	}
	return fmt.Sprintf("the descriptors of %s (pid %d)%s could not be read", procs.Printable(hidden[0].Name), hidden[0].PID, others)
}
