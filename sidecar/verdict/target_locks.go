package verdict

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

var (
	packageTool = regexp.MustCompile(`^(apt|apt-get|aptitude|dpkg|dnf[\d-]*|yum|zypper|rpm|apt_\w+|package)$`)
	packageFile = regexp.MustCompile(`/(lock-frontend|(dpkg|lists|archives)/lock|\.rpm\.lock|(yum|zypp|\w+_lock)\.pid)$`)
)

func (l Lock) holder() string {
	if l.Holder.PID == 0 {
		return "a process that cannot be seen"
	}
	return fmt.Sprintf("%s (pid %d)", procs.Printable(l.Holder.Name), l.Holder.PID)
}

func (q inquiry) onLock(v *waitgraph.Vertex, lock Lock, doing string) CommandFinding {
	finding := q.about(LockWait, v, doing+" a lock on "+lock.Path, " held by "+lock.holder(), "Let the holder finish, or end it.")
	finding.WaitsOn = "a lock on " + lock.Path
	if lock.Holder.PID != 0 {
		finding.Culprits = []int{lock.Holder.PID}
	}
	if packageFile.MatchString(lock.Path) { // ending one half-way can leave packages broken
		finding.Remedy, finding.Culprits = "Let the holder finish, and do not delete the lock file.", nil
	}
	return finding
}

func (q inquiry) blockedOnLock() (CommandFinding, bool) {
	for _, v := range q.tree {
		// The kernel lists no waiter for a lock whose first holder has gone from a container.
		inFlock := len(v.Leads) > 0 && v.Leads[0].Wait.Call == procs.Flock
		for _, lock := range q.Locks {
			if q.earlier(v) != nil && (slices.Contains(lock.Blocked, v.PID) || inFlock && slices.Contains(lock.Interested, v.PID) && !q.within(lock.Holder.PID)) {
				return q.onLock(v, lock, "waits for"), true
			}
		}
	}
	return CommandFinding{}, false
}

// othersLocks are those held outside the command, by the newest holder first.
func (q inquiry) othersLocks() []Lock {
	locks := slices.DeleteFunc(slices.Clone(q.Locks), func(l Lock) bool { return l.Holder.PID == 0 || q.within(l.Holder.PID) })
	slices.SortStableFunc(locks, func(a, b Lock) int {
		return cmp.Or(cmp.Compare(b.Holder.Start, a.Holder.Start), cmp.Compare(len(path.Base(b.Path)), len(path.Base(a.Path))))
	})
	return locks
}

// napping reports whether v waits for nothing but time, as between two tries, for all that can be seen.
func (q inquiry) napping(v *waitgraph.Vertex) bool {
	if len(v.Leads) == 0 || !q.leaf(v) {
		return false
	}
	wait := v.Leads[0].Wait
	return wait.Call == procs.Sleep || wait.Call == procs.Unseen || wait.Call == procs.Transfer && len(wait.Files) == 0
}

// packageLock is for package managers, which try their lock, close it and sleep, so that the kernel knows of no waiter.
func (q inquiry) packageLock() (CommandFinding, bool) {
	if slices.ContainsFunc(q.Locks, func(l Lock) bool { return packageFile.MatchString(l.Path) && q.within(l.Holder.PID) }) {
		return CommandFinding{}, false
	}
	locks := q.othersLocks()
	at := slices.IndexFunc(locks, func(l Lock) bool { return packageFile.MatchString(l.Path) })
	for _, v := range q.tree {
		tool := v
		if parent := q.Now.Vertices[v.Parent]; v.Module == "" && procs.IsPython(v.Name) && parent != nil { // a module that found a better interpreter
			tool = parent
		}
		if at >= 0 && packageTool.MatchString(cmp.Or(tool.Module, tool.Name)) && (q.napping(v) || q.leaf(v) && v.State == procs.Running && tool.Module == "apt") {
			return q.onLock(tool, locks[at], "is suspected of polling"), true
		}
	}
	return CommandFinding{}, false
}

// polledLock finds a process that sleeps, or whose child does, and that has somebody else's locked file open or names it.
func (q inquiry) polledLock() (CommandFinding, bool) {
	for _, lock := range q.othersLocks() {
		for _, v := range q.tree {
			naps := q.napping(v) || slices.ContainsFunc(q.tree, func(child *waitgraph.Vertex) bool { return child.Parent == v.PID && child.Name == "sleep" })
			if naps && v.Name != "sleep" && slices.Contains(lock.Interested, v.PID) {
				return q.onLock(v, lock, "is suspected of polling"), true
			}
		}
	}
	return CommandFinding{}, false
}

// mayPoll adds, to a program that sleeps, the likeliest lock, although nothing ties the two together.
// One that was taken long before the command is as a rule some daemon's own.
func (q inquiry) mayPoll(v *waitgraph.Vertex) (CommandFinding, bool) {
	const hour, second = 3600 * 100, 100 // in the unit of a process's start
	parent := q.Now.Vertices[v.Parent]
	if !q.napping(v) || v.Name == "sleep" && (parent == nil || v.Start < parent.Start+5*second) {
		return CommandFinding{}, false
	}
	for _, lock := range q.othersLocks() {
		if packageFile.MatchString(lock.Path) || strings.Contains(strings.ToLower(path.Base(lock.Path)), "lock") && lock.Holder.Start+hour > q.top.Start {
			guess := fmt.Sprintf("; if it is polling a lock, that may be %s, held by %s", lock.Path, lock.holder())
			finding := q.about(Waiting, v, "sleeps", guess, "")
			finding.Gist, finding.Guess = Polling, guess
			return finding, true
		}
	}
	return CommandFinding{}, false
}
