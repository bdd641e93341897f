package procs

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Memory is a process's address space.
type Memory interface {
	io.ReaderAt
	io.Closer
}

// OpenMemory needs the same rights as /proc/PID/syscall, and does not stop the process.
func OpenMemory(pid int) (Memory, error) {
	fd, err := unix.Open(path(pid, "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "mem"), nil
}
