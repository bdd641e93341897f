package procs

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// namedSocket is a unix socket that has a path. One that was accepted has its listener's.
type namedSocket struct {
	target, path string
	connected    bool
}

// parseUnixSockets reads net/unix itself, because procfs cuts a path at its spaces.
func parseUnixSockets(text string) (sockets []namedSocket) {
	const stateColumn, inodeColumn, pathColumn, connected = 5, 6, 7, "03"
	_, rows, _ := strings.Cut(text, "\n")
	for row := range strings.Lines(rows) {
		var columns [pathColumn]string
		for i := range columns {
			columns[i], row, _ = strings.Cut(strings.TrimLeft(row, " "), " ")
		}
		if path := strings.TrimSuffix(row, "\n"); path != "" {
			sockets = append(sockets, namedSocket{socketTarget(number(columns[inodeColumn], 10)), path, columns[stateColumn] == connected})
		}
	}
	return sockets
}

// UnixPaths returns the path of each unix socket that has one, by its descriptors' target.
func UnixPaths() map[string]string {
	text, _ := os.ReadFile("/proc/net/unix")
	paths := map[string]string{}
	for _, socket := range parseUnixSockets(string(text)) {
		paths[socket.target] = socket.path
	}
	return paths
}

// DesertedAt returns the path of a unix socket on which the process still serves a client that has gone, or "".
func DesertedAt(pid int) string {
	held := Targets(pid)
	text, _ := os.ReadFile(path(pid, "net/unix"))
	for _, socket := range parseUnixSockets(string(text)) { // only the server's end has a path
		if socket.connected && strings.HasPrefix(socket.path, "/") && slices.Contains(held, socket.target) &&
			peerOf(socket.target) == "" && showsPeers() {
			return socket.path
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
