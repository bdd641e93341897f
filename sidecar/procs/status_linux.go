package procs

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	tick           = 10 * time.Millisecond // USER_HZ is 100 on every architecture that Go supports
	kernelThread   = 0x00200000            // PF_KTHREAD
	pseudoTerminal = 136                   // the major device number of /dev/pts/N
)

var mounted = sync.OnceValues(procfs.NewDefaultFS)

func open(pid int) (procfs.Proc, error) {
	proc, err := mounted()
	if err != nil {
		return procfs.Proc{}, fmt.Errorf("cannot read /proc: %w", err)
	}
	process, err := proc.Proc(pid)
	return process, orGone(err)
}

func orGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return ErrGone
	}
	return err
}

func readStat(pid int) (procfs.ProcStat, error) {
	process, err := open(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	stat, err := process.Stat()
	return stat, orGone(err)
}

func readEntry(pid int) (Entry, error) {
	stat, err := readStat(pid)
	if err != nil {
		return Entry{}, err
	}
	return Entry{
		ID: ID{pid, stat.Starttime}, Name: stat.Comm, Parent: stat.PPID, Group: stat.PGRP, Session: stat.Session,
		bare: stat.Flags&kernelThread != 0 || stat.State == "Z" && stat.NumThreads == 1,
	}, nil
}

// Read returns the status of the process that has pid now.
func Read(pid int) (Status, error) {
	stat, err := readStat(pid)
	if err != nil {
		return Status{}, err
	}
	text, err := readFile(pid, "status")
	if err != nil {
		return Status{}, err
	}
	status := parseStatus(text)
	status.ID = ID{pid, stat.Starttime}
	status.Name, status.threads = stat.Comm, stat.NumThreads
	if status.State == Zombie && stat.NumThreads > 1 {
		status.State = Sleeping // only its first thread has ended
	}
	status.Parent, status.Group, status.Session = stat.PPID, stat.PGRP, stat.Session
	status.CPU = time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	status.Memory, status.Reaped = uint64(stat.ResidentMemory()), uint64(stat.CMinFlt)
	if device := uint64(stat.TTY); unix.Major(device) == pseudoTerminal {
		status.Terminal = fmt.Sprintf("/dev/pts/%d", unix.Minor(device))
	}
	return status, nil
}

// Arguments returns a process's command line, or nothing if it cannot be read.
// It may hold secrets, so it must never reach a message.
func Arguments(pid int) []string {
	process, err := open(pid)
	if err != nil {
		return nil
	}
	arguments, _ := process.CmdLine()
	return arguments
}

// Started returns when the process started, to within some hundredths of a second.
func (id ID) Started() time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // fails only for an unknown clock
	return time.Now().Add(time.Duration(id.Start)*tick - time.Duration(uptime.Nano()))
}

// ZombieStatus returns the status of a process that has ended and is not yet reaped.
// The kernel shows 0 to one who may not know, so that counts as unknown.
func (id ID) ZombieStatus() *syscall.WaitStatus {
	text, _ := readFile(id.PID, "stat") // procfs stops short of its last word
	words := strings.Fields(text)
	if now, err := id.Status(); err != nil || now.State != Zombie || len(words) == 0 || Blind() {
		return nil
	}
	if code := number(words[len(words)-1], 10); code != 0 {
		return new(syscall.WaitStatus(code))
	}
	return nil
}

// parseStatus reads the lines of /proc/PID/status that procfs leaves out.
func parseStatus(text string) Status {
	var status Status
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); name {
		case "State":
			letter, _, _ := strings.Cut(value, " ")
			status.State = StateOf(letter)
		case "TracerPid":
			status.Traced = value != "0"
		case "SigIgn":
			status.Ignored = Signals(number(value, 16))
		case "SigCgt":
			status.Caught = Signals(number(value, 16))
		case "Uid":
			if users := strings.Fields(value); len(users) > 1 {
				status.User = int(number(users[1], 10))
			}
		case "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches":
			status.switches += number(value, 10)
		}
	}
	return status
}

// field returns the value on the first "key: value" line of text.
func field(text, key string) string {
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, ":"); name == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// number is 0 for anything that is not one.
func number(text string, base int) uint64 {
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return 0
	}
	return n
}

// runTime is the process's CPU clock, which anybody may read in one call. It counts
// nanoseconds, so it moves whenever a thread has run. It is 0 for a process that is gone.
func runTime(pid int) int64 {
	const scheduled = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid(3)
	var clock unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|scheduled), &clock) != nil {
		return 0
	}
	return clock.Nano()
}

func path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readFile takes half the system calls of os.ReadFile, which offers each file to the poller.
func readFile(pid int, name string) (string, error) {
	fd, err := unix.Open(path(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", orGone(err)
	}
	defer unix.Close(fd)
	var text strings.Builder
	var chunk [2048]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		if err != nil {
			return "", orGone(err)
		}
		if text.Write(chunk[:n]); n < len(chunk) {
			return text.String(), nil
		}
	}
}
