package verdict

import (
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// AtWork reports whether orphans use more than a fiftieth of a core, which a loop that polls does not.
// It allows for the kernel's counting in hundredths of a second.
func AtWork(cpu, within time.Duration) bool { return cpu > 30*time.Millisecond+within/50 }

// leak is for a command that itself waits for the output of an orphan.
func (q inquiry) leak() (CommandFinding, bool) {
	// sudo polls many things, but only waits for the command below it.
	top := q.top
	for _, v := range slices.Backward(q.tree) {
		if len(v.Children) != 1 {
			break
		}
		if below := q.Now.Vertices[v.Children[0]]; v.Name == "sudo" && below != nil {
			top = below
		}
	}
	found, isLeak := q.orphanLeak(top)
	if !isLeak {
		return CommandFinding{}, false
	}
	finding := CommandFinding{Finding: found}
	finding.Evidence = nil // that no timeout was read is true of every look
	for _, reader := range finding.Leak.Readers {
		finding.Read += q.Later[reader.PID].Read
		finding.Leak.Certain = finding.Leak.Certain && q.Later[reader.PID].Read > 0
	}
	// Some other part of the command may be at work beside the reader.
	_, working := q.working()
	finding.Leak.Working = finding.Leak.Working || working
	return finding, true
}

// Exited rules on a session that is open although it has no command. That started no earlier than since.
func (j *Judge) Exited(server int, since uint64, machine Machine) CommandFinding {
	leak := &Leak{CPU: map[procs.ID]time.Duration{}, Holders: j.outputHolders(server, since)}
	leak.Holders = slices.DeleteFunc(leak.Holders, func(v *waitgraph.Vertex) bool { return machine.Strangers[v.PID] })
	leak.Certain = len(leak.Holders) > 0 && !machine.Partial
	leak.measure(j.Now.Snapshot)
	finding := CommandFinding{
		Kind: LeakedPipe, Certainty: Suspected, PID: server, Remedy: OrphanRemedy, Culprits: pids(leak.Holders),
		Gist: Exited, Leak: leak,
	}
	switch hidden := j.Now.Snapshot.Hidden; {
	case machine.Partial && len(leak.Holders) == 0:
		finding.Kind, finding.Remedy, finding.Leak = Waiting, "", nil
		finding.Cause, finding.WaitsOn = "the command cannot be seen, as some processes are hidden from the login user", "a command that cannot be seen"
	case len(leak.Holders) > 0:
		finding.Cause = "the command has exited, but left behind " + titles(leak.Holders) + " holding its output open"
		finding.WaitsOn = "output that the orphan " + leak.Holders[0].Label() + " holds open"
	case len(hidden) > 0:
		finding.Cause = "the command has exited, but its output is still open, perhaps in " + Lock{Holder: hidden[0]}.holder() + ", which is hidden from the login user"
		finding.WaitsOn = "output that an orphan holds open"
	default:
		finding.Kind, finding.Remedy, finding.Leak = Waiting, "", nil
		finding.Cause, finding.WaitsOn = "no process of the command is running, but its session is open", "a session with no command"
	}
	return finding
}

// outputHolders returns the orphans that can write to the server. Only root sees the server's own pipes: for anyone
// else they are those that no process in sight reads, held by a process whose parent has gone.
func (j *Judge) outputHolders(server int, since uint64) (holders []*waitgraph.Vertex) {
	sshd := j.Now.Vertices[server]
	if sshd == nil {
		return nil
	}
	readers := map[string]int{}
	for _, v := range j.Now.Vertices {
		for _, file := range v.Holds {
			if file.IsPipe() && file.Read && readers[file.Target] != server {
				readers[file.Target] = v.PID
			}
		}
	}
	toServer := func(f procs.File) bool {
		return f.IsPipe() && f.Write && (readers[f.Target] == server || readers[f.Target] == 0 && len(sshd.Holds) == 0)
	}
	for _, pid := range j.Now.Snapshot.PIDs() {
		v := j.Now.Vertices[pid]
		if v != nil && v.Start >= since && !j.Now.Below(v, sshd) && slices.ContainsFunc(v.Holds, toServer) && (len(sshd.Holds) > 0 || j.orphaned(v, since)) {
			holders = append(holders, v)
		}
	}
	return holders
}

// orphaned is false of what another ssh session, or an older program, is running.
func (j *Judge) orphaned(v *waitgraph.Vertex, since uint64) bool {
	for range len(j.Now.Vertices) {
		parent := j.Now.Vertices[v.Parent]
		if parent == nil || parent.Start < since {
			return v.Parent == 1 || j.Now.Vertices[v.Session] == nil
		}
		v = parent
	}
	return false
}
