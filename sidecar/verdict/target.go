package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// The kinds that only a look at the machine of a task's command gives.
const (
	UninterruptibleIO Kind = "uninterruptible-io"
	LockWait          Kind = "lock-wait"
	PeerSilent        Kind = "peer-silent"
	MasterFrozen      Kind = "master-frozen"
)

// Gist tells apart findings of one kind that each deserve a notice.
type Gist string

// The gists.
const (
	Working  Gist = "working"
	OnSocket Gist = "socket"
	Polling  Gist = "polling"
	Exited   Gist = "exited"
)

// CommandFinding is the finding on a task's command.
type CommandFinding struct {
	Finding
	Gist  Gist
	Guess string // with Polling, the end of the cause, which names a lock
	Read  uint64 // with a Leak, the bytes that its readers have had
}

// inquiry is the judging of one command.
type inquiry struct {
	*Judge
	Machine
	top     *waitgraph.Vertex
	tree    []*waitgraph.Vertex // the deepest first
	inLogin bool
}

// Command rules on a task's command, in two snapshots of the machine that it runs on. inLogin says that
// the login shell has not got to the command yet.
func (j *Judge) Command(pid int, machine Machine, inLogin bool) CommandFinding {
	q := inquiry{Judge: j, Machine: machine, top: j.Now.Vertices[pid], inLogin: inLogin}
	if q.top == nil {
		return CommandFinding{Finding: Gone(pid)}
	}
	for _, process := range slices.Backward(j.Now.Snapshot.Tree(pid)) {
		if v := j.Now.Vertices[process.PID]; v != nil {
			q.tree = append(q.tree, v)
		}
	}
	rules := []func() (CommandFinding, bool){
		q.stalled, q.blockedOnLock, q.question, q.packageLock, q.leak, q.working, q.polledLock, q.onSocket,
	}
	for _, rule := range rules {
		if finding, found := rule(); found {
			return finding
		}
	}
	return q.idle()
}

// about starts a finding in which v does something. doing names no pid; details may.
func (q inquiry) about(kind Kind, v *waitgraph.Vertex, doing, details, remedy string) CommandFinding {
	finding := q.describe(kind, q.top, v)
	finding.Cause, finding.WaitsOn, finding.Remedy = q.subject(v)+" "+doing+details, v.Label()+", which "+doing, remedy
	return CommandFinding{Finding: finding}
}

var wrappers = []string{"sh", "dash", "ash", "bash", "zsh", "env", "sudo", "timeout", "nohup"}

// subject names v with the programs that it runs under.
func (q inquiry) subject(v *waitgraph.Vertex) string {
	var callers []string
	for above, steps := v, 0; above != q.top && steps < len(q.tree); steps++ {
		if above = q.Now.Vertices[above.Parent]; above == nil {
			break
		}
		label := above.Label()
		if above.Module != "" {
			label = "the " + label
		}
		if !slices.Contains(wrappers, above.Name) && label != v.Label() && !slices.Contains(callers, label) {
			callers = append(callers, label)
		}
	}
	if len(callers) > maxListed { // the outermost are those that the playbook names
		callers = callers[len(callers)-maxListed:]
	}
	switch {
	case q.inLogin:
		return v.Title() + ", in a login script,"
	case len(callers) > 0:
		return fmt.Sprintf("%s, under %s,", v.Title(), list(callers))
	}
	return v.Title()
}

func (q inquiry) leaf(v *waitgraph.Vertex) bool {
	return !slices.ContainsFunc(v.Children, func(pid int) bool { return q.Now.Vertices[pid] != nil })
}

// quiet reports whether v was there at the first snapshot, and has since neither computed nor read.
func (q inquiry) quiet(v *waitgraph.Vertex) bool {
	then := q.earlier(v)
	return then != nil && v.CPU-then.CPU < workingCPU && q.Earlier[v.PID].Read == q.Later[v.PID].Read
}

func (q inquiry) stalled() (CommandFinding, bool) {
	for _, onServer := range []bool{true, false} {
		for _, v := range q.tree {
			for _, thread := range v.Threads {
				if thread.State == procs.Uninterruptible && q.OnServer[thread.TID] == onServer && q.threadStill(v, thread) && (onServer || q.leaf(v)) {
					return q.onMount(v, q.Mounts[thread.TID], onServer), true
				}
			}
		}
	}
	return CommandFinding{}, false
}

func (q inquiry) onMount(v *waitgraph.Vertex, mounts []Mount, onServer bool) CommandFinding {
	var named string
	var served []string
	for _, mount := range mounts {
		if title := fmt.Sprintf("%s (%s)", mount.Point, mount.Type); mount.Named {
			named = title
		} else {
			served = append(served, title)
		}
	}
	const remedy = "Bring its server back, or detach it with umount -f -l."
	switch hidden := len(v.Holds) == 0; {
	case slices.Contains(served, named):
		return q.about(UninterruptibleIO, v, "waits for the mount "+named, ", which does not answer", remedy)
	case len(served) == 1 && (onServer || hidden):
		return q.about(UninterruptibleIO, v, "waits for a file system, probably the mount "+served[0], "", remedy)
	case len(served) > 0 && (onServer || hidden):
		return q.about(UninterruptibleIO, v, "waits for a file system, probably one of the mounts "+list(served), "", remedy)
	case named != "":
		named = " on " + named
	}
	return q.about(UninterruptibleIO, v, "is in uninterruptible I/O"+named, "", "Check the machine's disks and dmesg: as a rule no signal ends this wait.")
}

// workingCPU is more, between two snapshots, than a loop that polls takes.
const workingCPU = 30 * time.Millisecond

func (q inquiry) working() (CommandFinding, bool) {
	cpu := func(v *waitgraph.Vertex) time.Duration {
		then := q.earlier(v)
		switch {
		case then == nil:
			return v.CPU
		case v.State == procs.Running && then.State == procs.Running: // however little it gets
			return max(v.CPU-then.CPU, workingCPU)
		}
		return v.CPU - then.CPU
	}
	doing, v := "is using CPU", slices.MaxFunc(q.tree, func(a, b *waitgraph.Vertex) int { return cmp.Compare(cpu(a), cpu(b)) })
	if cpu(v) < workingCPU {
		at := slices.IndexFunc(q.tree, func(v *waitgraph.Vertex) bool {
			const loggingAlone = 64 << 10
			return q.earlier(v) != nil && q.Later[v.PID].Disk > q.Earlier[v.PID].Disk+loggingAlone
		})
		if at < 0 {
			return CommandFinding{}, false
		}
		doing, v = "is using the disk", q.tree[at]
	}
	finding := q.about(Waiting, v, doing, "", "")
	finding.Gist = Working
	return finding, true
}

// onSocket prefers a network peer to a local one, and passes over sockets within the command.
func (q inquiry) onSocket() (CommandFinding, bool) {
	for _, network := range []bool{true, false} {
		for _, v := range q.tree {
			for _, thread := range v.Threads {
				for _, file := range slices.Backward(thread.Wait.Files) {
					peer, known := q.Peers[file.Target]
					if known && peer.Network == network && !q.within(peer.PID) && (q.leaf(v) || network || !thread.Wait.Vague) && peer.Name+peer.Server != "" {
						return q.onPeer(v, peer), true
					}
				}
			}
		}
	}
	return CommandFinding{}, false
}

func (q inquiry) within(pid int) bool {
	v := q.Now.Vertices[pid]
	return v != nil && q.Now.Below(v, q.top)
}

func (q inquiry) onPeer(v *waitgraph.Vertex, peer Peer) CommandFinding {
	doing, details, remedy := "waits on a connection to "+peer.Name, "", "If it is not just slow, check that peer, and give the program a timeout."
	switch {
	case peer.Listening:
		doing, remedy = "listens on "+peer.Name, "A server that stays in the foreground never ends: start it with a service manager or async."
	case peer.Connecting:
		doing, remedy = "is trying to connect to "+peer.Name, "Check the address, the route and any firewall or proxy."
	case !peer.Network:
		doing = strings.TrimSpace("waits on the socket " + peer.Name)
		if peer.Server != "" {
			details = " for " + peer.Server
		}
	}
	if v.Name == "systemctl" {
		remedy = "See `systemctl list-jobs` there for the unit that has not finished, or use no_block."
	}
	finding := q.about(Waiting, v, doing, details, remedy)
	finding.Gist = OnSocket
	return finding
}

// idle says no more than is known: neither that the command is at work nor that it is stuck.
func (q inquiry) idle() CommandFinding {
	v := q.tree[0]
	if at := slices.IndexFunc(q.tree, func(v *waitgraph.Vertex) bool { return v.State == procs.Stopped }); at >= 0 {
		return q.about(Waiting, q.tree[at], "is stopped", "", "Continue it with SIGCONT, and find out what stopped it.")
	}
	if len(v.Leads) == 0 {
		return q.about(Waiting, v, "is ending", "", "")
	}
	switch wait := v.Leads[0].Wait; {
	case wait.Call == procs.Unseen:
		return q.about(Waiting, v, "uses no CPU", ", and what it waits on is hidden from the login user", "Only a task that uses sudo without a password is looked at with its privilege.")
	case wait.Call == procs.Transfer && len(wait.Files) == 0:
		return q.about(Waiting, v, "waits for an event or a timer", "", "")
	}
	if finding, found := q.mayPoll(v); found {
		return finding
	}
	return q.about(Waiting, v, v.Doing(), "", "")
}

// LostJob is the finding on an async job of which only its first record is left on the target.
func LostJob() CommandFinding {
	finding := Finding{Kind: Waiting, Certainty: Suspected}
	return CommandFinding{Finding: finding.WithJob(Job{Gone: true})}
}
