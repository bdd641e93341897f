package lifetime

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openEvents returns a kqueue that holds the one exit event, or nil. A kqueue can
// itself be waited for by the runtime's poller.
func openEvents(pid int) *os.File {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil
	}
	exit := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}
	if _, err := unix.Kevent(fd, []unix.Kevent_t{exit}, nil, nil); err != nil {
		_ = unix.Close(fd)
		return nil
	}
	// A kqueue answers this with an error, yet keeps the flag that NewFile looks for.
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "kqueue")
}

// signalThrough declines: macOS signals only by pid.
func signalThrough(*os.File, syscall.Signal) (sent bool, err error) { return false, nil }

// statusThrough declines: only a parent learns the status.
func statusThrough(*os.File) (status *syscall.WaitStatus, pending bool) { return nil, false }
