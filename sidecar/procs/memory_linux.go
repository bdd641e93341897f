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
	if err == nil {
		return os.NewFile(uintptr(fd), "mem"), nil
	}
	if _, err := askDeputy(err, Excerpt{Path: path(pid, "mem")}); err != nil {
		return nil, err
	}
	return deputysMemory(pid), nil
}

// deputysMemory is a pid's memory, as the deputy reads it.
type deputysMemory int

func (pid deputysMemory) ReadAt(buffer []byte, address int64) (int, error) {
	data, err := askDeputy(os.ErrPermission, Excerpt{path(int(pid), "mem"), address, len(buffer)})
	if err == nil && len(data) < len(buffer) {
		err = io.EOF
	}
	return copy(buffer, data), err
}

func (deputysMemory) Close() error { return nil }
