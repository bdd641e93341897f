package procs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DesertedAt returns the path of a unix socket on which the process still serves a client that has gone, or "".
func DesertedAt(pid int) string {
	const noPeer, pathColumn = "socket:[0]", 7
	var deserted []string
	descriptors, _ := filepath.Glob(path(pid, "fd/*"))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); peerOf(target) == noPeer {
			deserted = append(deserted, target)
		}
	}
	if deserted == nil {
		return ""
	}
	table, _ := os.ReadFile(path(pid, "net/unix"))
	for line := range strings.Lines(string(table)) {
		// Only the server's end has a path, which may hold spaces.
		if words := strings.Fields(line); len(words) > pathColumn && slices.Contains(deserted, fmt.Sprintf("socket:[%s]", words[pathColumn-1])) {
			if _, rest, absolute := strings.Cut(line, " /"); absolute && strings.HasPrefix(words[pathColumn], "/") {
				return "/" + strings.TrimSuffix(rest, "\n")
			}
		}
	}
	return ""
}
