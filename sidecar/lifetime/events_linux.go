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

func signalThrough(pidfd *os.File, signal syscall.Signal) (sent bool, err error) {
	open := control(pidfd, func(fd int) { err = unix.PidfdSendSignal(fd, signal, nil, 0) })
	return open && (err == nil || errors.Is(err, unix.ESRCH)), err
}

// statusThrough returns the status of an ended process, which Linux 6.15 and later
// keep in a pidfd from when it is reaped. Until then it is pending.
func statusThrough(pidfd *os.File) (status *syscall.WaitStatus, pending bool) {
	var err error
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if !control(pidfd, func(fd int) { err = unix.IoctlPidfdInfo(fd, &info) }) || err != nil {
		return nil, false
	}
	if info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return nil, true
	}
	return new(syscall.WaitStatus(info.Exit_code)), false
}
