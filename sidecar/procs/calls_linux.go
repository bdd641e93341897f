package procs

import (
	"encoding/binary"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// From <linux/futex.h>.
const (
	futexWait       = 0
	futexWaitBitset = 9
	futexPrivate    = 128
	futexRealtime   = 256
)

// maxPolled bounds the descriptors read from one poll or select. A larger wait counts as OtherCall.
const maxPolled = 4096

// call is a line of /proc/PID/syscall.
type call struct {
	number    int
	arguments [6]uint64
}

func parseCall(line string) (call, bool) {
	words := strings.Fields(line)
	if len(words) < 7 { // "running", or blocked outside any call
		return call{}, false
	}
	var parsed call
	var err error
	if parsed.number, err = strconv.Atoi(words[0]); err != nil {
		return call{}, false
	}
	for i := range parsed.arguments {
		if parsed.arguments[i], err = strconv.ParseUint(words[i+1], 0, 64); err != nil {
			return call{}, false
		}
	}
	return parsed, true
}

func (c call) integer(i int) int { return int(int32(c.arguments[i])) }

// wait leaves out the files of a poll, which are not in the arguments.
func (c call) wait() Wait {
	switch c.number {
	case unix.SYS_FUTEX:
		return c.futex()
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return Wait{Call: Transfer, Files: []File{{FD: c.integer(0), Read: true}}}
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_CONNECT:
		return Wait{Call: Transfer, Files: []File{{FD: c.integer(0), Write: true}}}
	case sysPoll:
		return Wait{Call: Transfer, Timed: c.integer(2) >= 0}
	case unix.SYS_PPOLL:
		return Wait{Call: Transfer, Timed: c.arguments[2] != 0}
	case sysSelect, unix.SYS_PSELECT6:
		return Wait{Call: Transfer, Timed: c.arguments[4] != 0}
	case sysEpollWait, unix.SYS_EPOLL_PWAIT:
		return Wait{Call: Transfer, Timed: c.integer(3) >= 0}
	case unix.SYS_EPOLL_PWAIT2:
		return Wait{Call: Transfer, Timed: c.arguments[3] != 0}
	case unix.SYS_WAIT4:
		return Wait{Call: Reap, Child: max(c.integer(0), 0)}
	case unix.SYS_WAITID:
		if c.integer(0) == unix.P_PID {
			return Wait{Call: Reap, Child: c.integer(1)}
		}
		return Wait{Call: Reap}
	case unix.SYS_FLOCK:
		return Wait{Call: Flock, Files: []File{{FD: c.integer(0)}}}
	case unix.SYS_FCNTL:
		return Wait{Call: RecordLock, Files: []File{{FD: c.integer(0)}}}
	case unix.SYS_ACCEPT4, sysAccept:
		return Wait{Call: Accept}
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL:
		return Wait{Call: Sleep}
	case sysPause, unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT:
		return Wait{Call: Pause}
	}
	return Wait{Call: OtherCall}
}

func (c call) futex() Wait {
	operation := c.integer(1)
	if command := operation &^ (futexPrivate | futexRealtime); command != futexWait && command != futexWaitBitset {
		return Wait{Call: OtherCall}
	}
	if operation&futexPrivate == 0 {
		return Wait{Call: SharedFutex, Timed: c.arguments[3] != 0}
	}
	return Wait{Call: Futex, Timed: c.arguments[3] != 0}
}

// resumed undoes restart_syscall, which a poll shows after a stop even if it has no timeout.
// The registers still hold the poll's arguments.
func (c call) resumed(pid, tid int) call {
	if c.number == unix.SYS_RESTART_SYSCALL {
		if channel, _ := readFile(pid, taskFile(tid, "wchan")); strings.Contains(channel, "poll") {
			c.number = sysPoll
		}
	}
	return c
}

// callEnds is decode(...).Ends(), without reading the process's memory.
func callEnds(pid, tid int, line string) bool {
	c, blocked := parseCall(line)
	return !blocked || c.resumed(pid, tid).wait().Ends()
}

// decode returns a thread's wait, with only FD, Read and Write set in its files.
func decode(pid, tid int, line string) Wait {
	c, blocked := parseCall(line)
	if !blocked {
		return Wait{}
	}
	c = c.resumed(pid, tid)
	wait := c.wait()
	if wait.Call != Transfer || wait.Files != nil {
		return wait
	}
	var err error
	switch c.number {
	case sysPoll, unix.SYS_PPOLL:
		wait.Files, err = readPoll(pid, c)
	case sysSelect, unix.SYS_PSELECT6:
		wait.Files, err = readSelect(pid, c)
	default:
		wait.Files = parseEpoll(readInfo(pid, c.integer(0)))
	}
	if err == nil && len(wait.Files) == 0 && wait.Timed {
		return Wait{Call: Sleep} // how Python sleeps before 3.11
	}
	if err != nil || len(wait.Files) == 0 {
		return Wait{Call: OtherCall, Timed: wait.Timed}
	}
	return wait
}

func readPoll(pid int, c call) ([]File, error) {
	const size = 8 // of struct pollfd
	if c.arguments[1] > maxPolled {
		return nil, unix.E2BIG
	}
	data, err := readMemory(pid, c.arguments[0], c.integer(1)*size)
	var files []File
	for ; len(data) >= size; data = data[size:] {
		if fd := int32(binary.NativeEndian.Uint32(data)); fd >= 0 {
			files = append(files, polled(int(fd), uint64(binary.NativeEndian.Uint16(data[4:]))))
		}
	}
	return files, err
}

func readSelect(pid int, c call) ([]File, error) {
	count := c.integer(0)
	if count < 0 || count > maxPolled {
		return nil, unix.E2BIG
	}
	var files []File
	for set, events := range []uint64{unix.POLLIN, unix.POLLOUT} {
		data, err := readMemory(pid, c.arguments[set+1], (count+63)/64*8)
		if err != nil {
			return nil, err
		}
		for fd := range min(count, len(data)*8) {
			if binary.NativeEndian.Uint64(data[fd/64*8:])&(1<<(fd%64)) != 0 {
				files = append(files, polled(fd, events))
			}
		}
	}
	return files, nil
}

func readMemory(pid int, address uint64, size int) ([]byte, error) {
	if address == 0 || size == 0 {
		return nil, nil
	}
	memory, err := OpenMemory(pid)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	data := make([]byte, size)
	if _, err := memory.ReadAt(data, int64(address)); err != nil {
		return nil, err
	}
	return data, nil
}
