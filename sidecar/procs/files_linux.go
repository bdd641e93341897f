package procs

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// listFiles reads links only: a stat could hang on a dead network file system.
func listFiles(pid int) ([]File, error) {
	fd, err := unix.Open(path(pid, "fd"), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, orGone(err)
	}
	dir := os.NewFile(uintptr(fd), "fd")
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, orGone(err)
	}
	files := make([]File, 0, len(names))
	var buffer [unix.PathMax]byte
	for _, name := range names {
		n, err := unix.Readlinkat(fd, name, buffer[:])
		if os.IsPermission(err) {
			return nil, err
		}
		if err == nil {
			files = append(files, linked(pid, int(number(name, 10)), string(buffer[:n])))
		}
	}
	return files, nil
}

// Descriptors lists a process's descriptors, with only FD and Target set. One that has ended holds none.
func Descriptors(pid int) []File {
	files, _ := listFiles(pid)
	return files
}

// WorkingDirectory gives "" if it cannot be read.
func WorkingDirectory(pid int) string {
	directory, _ := os.Readlink(path(pid, "cwd"))
	return directory
}

// readLink returns one descriptor, with an empty Target if it cannot be read.
func readLink(pid, fd int) File {
	target, _ := os.Readlink(DescriptorPath(pid, fd))
	return linked(pid, fd, target)
}

// linked names a terminal's master after its other side, so that the two can be matched.
func linked(pid, fd int, target string) File {
	file := File{FD: fd, Target: target}
	if target == "/dev/ptmx" || target == "/dev/pts/ptmx" {
		file.Master = true
		if index := field(readInfo(pid, fd), "tty-index"); index != "" {
			file.Target = "/dev/pts/" + index
		}
	}
	return file
}

func readInfo(pid, fd int) string {
	text, _ := readFile(pid, "fdinfo/"+strconv.Itoa(fd))
	return text
}

func detail(pid int, file File) File { return parseInfo(file, readInfo(pid, file.FD)) }

// parseInfo adds what fdinfo says. Its "lock:" lines, which procfs drops, show in every process that
// shares the locking descriptor, whereas /proc/locks names only the one that took the lock.
func parseInfo(file File, text string) File {
	access := number(field(text, "flags"), 8) & unix.O_ACCMODE
	file.Read, file.Write = access != unix.O_WRONLY, access != unix.O_RDONLY
	file.Inode = number(field(text, "ino"), 10)
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "lock:" {
			switch words[2] {
			case "FLOCK":
				file.Lock = Flock
				return file
			case "POSIX", "OFDLCK":
				file.Lock = RecordLock
			}
		}
	}
	return file
}

// parseEpoll returns the descriptors of an epoll instance, from its fdinfo.
func parseEpoll(text string) []File {
	var files []File
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 3 && words[0] == "tfd:" {
			files = append(files, polled(int(number(words[1], 10)), number(words[3], 16)))
		}
	}
	return files
}

// polled takes poll's or epoll's event bits. A wait for a hang-up alone is a wait on either side.
func polled(fd int, events uint64) File {
	read, write := events&unix.POLLIN != 0, events&unix.POLLOUT != 0
	return File{FD: fd, Read: read || !write, Write: write || !read}
}
