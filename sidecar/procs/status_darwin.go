package procs

import (
	"time"

	"golang.org/x/sys/unix"
)

// From <sys/proc.h>.
const (
	stateStopped = 4
	stateZombie  = 5
	flagTraced   = 0x800
)

func readKernel(pid int) (Status, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return Status{}, err
	}
	if len(found) == 0 {
		return Status{}, ErrGone
	}
	info := &found[0]
	session, _ := unix.Getsid(pid) // a zombie has none
	status := Status{
		ID:   ID{pid, uint64(info.Proc.P_starttime.Nano() / 1000)},
		Name: unix.ByteSliceToString(info.Proc.P_comm[:]), State: Sleeping,
		Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid), Session: session,
		User: int(info.Eproc.Ucred.Uid), Traced: info.Proc.P_flag&flagTraced != 0,
		Ignored: Signals(info.Proc.P_sigignore), Caught: Signals(info.Proc.P_sigcatch),
	}
	switch info.Proc.P_stat {
	case stateStopped:
		status.State = Stopped
	case stateZombie:
		status.State = Zombie
	}
	return status, nil
}

func readEntry(pid int) (Entry, error) {
	s, err := readKernel(pid)
	return Entry{ID: s.ID, Name: s.Name, Parent: s.Parent, Group: s.Group, Session: s.Session, bare: s.State == Zombie}, err
}

// Read returns the status of the process that has pid now. macOS does not tell running
// from sleeping here, and CPU and Memory are left to Usage.
func Read(pid int) (Status, error) { return readKernel(pid) }

// Arguments returns a process's command line, or nothing if it cannot be read.
// It may hold secrets, so it must never reach a message.
func Arguments(pid int) []string {
	answer, _ := unix.SysctlRaw("kern.procargs2", pid)
	return parseProcArgs(answer)
}

// Started returns when the process started.
func (id ID) Started() time.Time { return time.UnixMicro(int64(id.Start)) }
