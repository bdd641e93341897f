package remote

import (
	"cmp"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"forkguard/sidecar/procs"
)

// A master binds its socket to a name with a random end, and then links the real one. The kernel goes on
// showing the first, for the listener and for each connection that it has accepted.
var randomEnd = regexp.MustCompile(`^[A-Za-z0-9]{16}$`)

// masters finds this machine's ControlMasters. Each part of that is done when it is first needed, without the table.
type masters struct {
	sockets func() map[string]string // a master's socket, by each descriptor that is bound to it
	search  func() masterSearch
}

// masterSearch is what it takes the descriptors of every ssh to know.
type masterSearch struct {
	bySocket map[string]procs.ID
	callers  map[string]string // the master's socket, by the descriptor with which a client has called it
}

func findMasters(table *procs.Table) masters {
	programs := slices.DeleteFunc(table.All(), func(entry procs.Entry) bool { return entry.Name != "ssh" })
	sockets := sync.OnceValue(boundSockets)
	return masters{sockets, sync.OnceValue(func() masterSearch { return searchMasters(programs, sockets()) })}
}

// boundSockets is empty without /proc, and a socket must then be in ssh's arguments.
func boundSockets() map[string]string {
	sockets := map[string]string{}
	for target, path := range procs.UnixPaths() {
		if socket, end, _ := strings.CutLast(path, "."); socket != "" && randomEnd.MatchString(end) {
			sockets[target] = socket
		}
	}
	return sockets
}

func searchMasters(programs []procs.Entry, sockets map[string]string) masterSearch {
	found := masterSearch{map[string]procs.ID{}, map[string]string{}}
	for _, ssh := range programs {
		for _, target := range procs.Targets(ssh.PID) {
			if sockets[target] == "" {
				continue
			}
			socket := absolute(ssh.PID, sockets[target])
			if ssh.Start >= found.bySocket[socket].Start {
				found.bySocket[socket] = ssh.ID
			}
			found.callers[target] = socket // without ControlPersist, a task's ssh is the master
			for _, caller := range procs.Peers(target) {
				found.callers[caller] = socket
			}
		}
	}
	return found
}

// socketOf is for a client whose arguments do not tell, as when its ControlPath comes from ssh_config.
func (m masters) socketOf(client Client) (socket string) {
	held := procs.Targets(client.PID)
	for _, target := range held {
		for _, peer := range procs.Peers(target) {
			if path := m.sockets()[peer]; path != "" {
				return absolute(client.PID, path)
			}
		}
	}
	for _, target := range held { // a frozen master has not accepted it
		socket = cmp.Or(socket, m.search().callers[target])
	}
	return socket
}

// carries reports whether a client's session goes through that master, which then holds the client's output. An ssh
// that a master has refused connects by itself. Only Linux shows that, and only there is a task failed by a look.
func carries(master int, client Client) bool {
	return runtime.GOOS != "linux" || slices.Contains(procs.Targets(master), errorPipe(client.PID))
}

func errorPipe(pid int) string {
	if target := procs.Target(pid, 2); strings.HasPrefix(target, "pipe:") {
		return target
	}
	return "no pipe"
}
