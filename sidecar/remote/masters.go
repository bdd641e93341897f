package remote

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
)

// masters are this machine's ControlMasters, by the socket in their titles.
type masters map[string]procs.ID

func findMasters(table *procs.Table) masters {
	found := masters{}
	for _, entry := range table.All() {
		if entry.Name != "ssh" {
			continue
		}
		title, titled := strings.CutPrefix(strings.TrimSpace(strings.Join(procs.Arguments(entry.PID), " ")), "ssh: ")
		if path, isMaster := strings.CutSuffix(title, " [mux]"); titled && isMaster && entry.Start >= found[path].Start {
			found[path] = entry.ID
		}
	}
	return found
}

// fillIn finds the socket of each client whose arguments do not tell it, as when it comes from ssh_config.
func (m masters) fillIn(clients []Client) {
	var served map[string]string // the socket by which each client's own reaches a master
	for i, client := range clients {
		if client.local() || client.Socket != "" {
			continue
		}
		if served == nil {
			served = m.callers()
		}
		for _, target := range descriptors(client.PID) {
			clients[i].Socket = cmp.Or(clients[i].Socket, served[target])
		}
	}
}

func (m masters) callers() map[string]string {
	callers := map[string]string{}
	for socket, id := range m {
		for _, target := range descriptors(id.PID) {
			for _, caller := range procs.Peers(target) {
				callers[caller] = socket
			}
		}
	}
	return callers
}

// carries reports whether a client's session goes through that master, which then holds the client's output. An ssh
// that a master has refused connects by itself.
func carries(master int, client Client) bool {
	return slices.Contains(descriptors(master), errorPipe(client.PID))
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
