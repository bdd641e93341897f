package remote

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"forkguard/sidecar/procs"
)

// A master binds its socket to a name with a random end, which the kernel goes on showing, and then links the real one.
var boundSocket = regexp.MustCompile(`(?m) 00010000 0001 01 +(\d+) (.+)\.[A-Za-z0-9]{16}$`)

// masters are this machine's ControlMasters.
type masters struct {
	bySocket map[string]procs.ID
	callers  map[string]string // the master's socket, by the descriptor with which a client has called it
}

// findMasters returns a function that does the work when it is first needed, without the table.
func findMasters(table *procs.Table) func() masters {
	programs := slices.DeleteFunc(table.All(), func(entry procs.Entry) bool { return entry.Name != "ssh" })
	return sync.OnceValue(func() masters {
		found, listeners := masters{map[string]procs.ID{}, map[string]string{}}, map[string]string{}
		sockets, _ := os.ReadFile("/proc/net/unix") // without it, a socket must be in ssh's arguments
		for _, match := range boundSocket.FindAllStringSubmatch(string(sockets), -1) {
			listeners["socket:["+match[1]+"]"] = match[2]
		}
		for _, ssh := range programs {
			held := descriptors(ssh.PID)
			at := slices.IndexFunc(held, func(target string) bool { return listeners[target] != "" })
			if at < 0 {
				continue
			}
			socket := absolute(ssh.PID, listeners[held[at]])
			if ssh.Start >= found.bySocket[socket].Start {
				found.bySocket[socket] = ssh.ID
			}
			found.callers[held[at]] = socket // without ControlPersist, a task's ssh is the master
			for _, target := range held {
				for _, caller := range procs.Peers(target) {
					found.callers[caller] = socket
				}
			}
		}
		return found
	})
}

// socketOf is for a client whose arguments do not tell, as when its ControlPath comes from ssh_config.
func (m masters) socketOf(client Client) (socket string) {
	for _, target := range descriptors(client.PID) {
		socket = cmp.Or(socket, m.callers[target])
	}
	return socket
}

// carries reports whether a client's session goes through that master, which then holds the client's output. An ssh
// that a master has refused connects by itself. Only Linux shows that, and only there is a task failed by a look.
func carries(master int, client Client) bool {
	return runtime.GOOS != "linux" || slices.Contains(descriptors(master), errorPipe(client.PID))
}

func errorPipe(pid int) string {
	if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", pid)); strings.HasPrefix(target, "pipe:") {
		return target
	}
	return "no pipe"
}

func descriptors(pid int) (targets []string) {
	folder := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(folder) // a process that has ended holds nothing
	for _, entry := range entries {
		if target, err := os.Readlink(folder + entry.Name()); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// peerAddress returns where a local process's TCP connection leads, or "".
func peerAddress(pid int) string {
	held := descriptors(pid)
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table))
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 9 && words[3] != tcpListening && slices.Contains(held, "socket:["+words[9]+"]") {
				return address(words[2], false)
			}
		}
	}
	return ""
}
