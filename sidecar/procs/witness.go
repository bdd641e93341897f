package procs

// Witness is one fact of a snapshot that costs a single small read to check again.
type Witness func() bool

// KeepsWaiting holds while the thread is in the same call, or in any that ends by itself.
// Where calls cannot be read it holds while the process lives.
func KeepsWaiting(process *Process, thread Thread) Witness {
	id, tid, call := process.ID, thread.TID, thread.call
	if thread.Wait.Vague || thread.Wait.Call == Unseen {
		return func() bool { now, err := Identify(id.PID); return err == nil && now == id }
	}
	return func() bool {
		now, err := readCall(id.PID, tid)
		return err == nil && (now == call || callEnds(id.PID, tid, now))
	}
}

// StaysStill holds until the thread has run.
func StaysStill(process *Process, thread Thread) Witness {
	pid, tid, state, switches := process.PID, thread.TID, thread.State, thread.Switches
	return func() bool {
		stateNow, switchesNow, err := readSchedule(pid, tid)
		return err == nil && stateNow == state && switchesNow == switches && state != Running
	}
}

// KeepsHolding holds while the process has the descriptor, with the lock that it had.
func KeepsHolding(pid int, file File) Witness {
	return func() bool {
		now := readLink(pid, file.FD)
		return now.Target == file.Target && (file.Lock == NoCall || detail(pid, now).Lock == file.Lock)
	}
}
