package lifetime

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openEvents returns a pidfd, or nil: before Linux 5.3, under some seccomp
// filters, or when descriptors have run out.
func openEvents(pid int) *os.File {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, true) // so that NewFile registers it with the poller
	return os.NewFile(uintptr(fd), "pidfd")
}

func hasEvent(fd int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func signalThrough(pidfd *os.File, signal syscall.Signal) (sent bool, err error) {
	raw, err := pidfd.SyscallConn()
	if err != nil {
		return false, err
	}
	closedErr := raw.Control(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), signal, nil, 0) })
	return closedErr == nil && (err == nil || errors.Is(err, unix.ESRCH)), err
}
