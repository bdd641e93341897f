package procs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// DesertedAt returns the path of a unix socket on which the process still serves a client that has gone, or "".
func DesertedAt(pid int) string {
	const stateColumn, inodeColumn, pathColumn, connected = 5, 6, 7, "03"
	var held []string
	descriptors, _ := filepath.Glob(path(pid, "fd/*"))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		held = append(held, target)
	}
	table, _ := os.ReadFile(path(pid, "net/unix"))
	for line := range strings.Lines(string(table)) {
		// Only the server's end has a path, which may hold spaces.
		words := strings.Fields(line)
		if len(words) <= pathColumn || words[stateColumn] != connected || !strings.HasPrefix(words[pathColumn], "/") {
			continue
		}
		if socket := socketTarget(number(words[inodeColumn], 10)); slices.Contains(held, socket) && peerOf(socket) == "" && showsPeers() {
			_, name, _ := strings.Cut(line, "/")
			return "/" + strings.TrimSuffix(name, "\n")
		}
	}
	return ""
}

// showsPeers tells a socket with no peer from a kernel that shows none.
func showsPeers() bool {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	var info unix.Stat_t
	return unix.Fstat(pair[0], &info) == nil && peerOf(socketTarget(info.Ino)) != ""
}
