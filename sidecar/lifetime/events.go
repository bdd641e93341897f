package lifetime

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// awaitEvent waits, in the runtime's poller, for a descriptor to be readable.
func awaitEvent(events *os.File) error {
	raw, err := events.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool { return hasEvent(int(fd)) })
}

// hasEvent leaves the event where it is.
func hasEvent(fd int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// control calls use with a file's descriptor, and reports whether the file was open.
func control(file *os.File, use func(fd int)) bool {
	raw, err := file.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { use(int(fd)) }) == nil
}
