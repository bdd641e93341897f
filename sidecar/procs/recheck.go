package procs

import "slices"

// Recheck is one fact of a snapshot that costs little to check again.
type Recheck func() bool

// HaveNotRun holds until any thread of the processes has run.
func HaveNotRun(processes ...*Process) Recheck {
	type clock struct {
		pid int
		ran int64
	}
	clocks := make([]clock, len(processes))
	for i, process := range processes {
		clocks[i] = clock{process.PID, process.ran}
	}
	return func() bool {
		return !slices.ContainsFunc(clocks, func(c clock) bool { return c.ran == 0 || runTime(c.pid) != c.ran })
	}
}

// whenItRuns spares a check on a process for as long as that has not run since the check last held.
func whenItRuns(process *Process, holds Recheck) Recheck {
	pid, ran := process.PID, process.ran
	return func() bool {
		now := runTime(pid)
		if now != 0 && now == ran {
			return true
		}
		if !holds() {
			return false
		}
		ran = now
		return true
	}
}

// KeepsWaiting holds while the thread is in the same call, or in any that ends by itself.
// Where calls cannot be read it holds while the process lives.
func KeepsWaiting(process *Process, thread Thread) Recheck {
	id, tid, call := process.ID, thread.TID, thread.call
	if thread.Wait.Vague || thread.Wait.Call == Unseen {
		return whenItRuns(process, func() bool { now, err := Identify(id.PID); return err == nil && now == id })
	}
	return whenItRuns(process, func() bool {
		now, err := readCall(id.PID, tid)
		return err == nil && (now == call || callEnds(id.PID, tid, now))
	})
}

// StaysStill holds until the thread has run.
func StaysStill(process *Process, thread Thread) Recheck {
	then := Schedule{PID: process.PID, TID: thread.TID, State: thread.State, Switches: thread.Switches}
	return whenItRuns(process, func() bool { return then.Now() == then && then.State != Running })
}

// KeepsHolding holds while the process has the descriptor, with the lock that it had.
// Whoever shares the descriptor can unlock it, so this is read every time.
func KeepsHolding(pid int, file File) Recheck {
	return func() bool {
		now := readLink(pid, file.FD)
		return now.Target == file.Target && (file.Lock == NoCall || detail(pid, now).Lock == file.Lock)
	}
}
