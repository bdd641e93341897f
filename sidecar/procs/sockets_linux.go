package procs

import (
	"fmt"
	"iter"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// socketLists holds what one snapshot has read of the machine's sockets, by descriptor target.
type socketLists struct {
	addresses map[string]map[string]string // for each network namespace, each connected socket's peer
	paths     map[string]string            // of unix sockets; one that was accepted has its listener's
	owners    map[string]Entry
}

func socketTarget(inode uint64) string { return fmt.Sprintf("socket:[%d]", inode) }

func (c *Collector) findRemote(pid int, socket string) remote {
	peer := peerOf(socket)
	if peer == "" {
		return remote{address: c.sockets.addressesSeenBy(pid)[socket]}
	}
	if peer == socketTarget(0) { // not accepted yet
		return remote{}
	}
	if c.sockets.paths == nil {
		c.sockets.paths = UnixPaths()
	}
	found := remote{address: c.sockets.paths[peer]}
	// Every slow ssh task waits on its ControlMaster, and naming that is not worth a search of the machine.
	if waiter := c.Processes[pid]; waiter != nil && waiter.Name == "ssh" && found.address != "" {
		return found
	}
	if c.sockets.owners == nil {
		c.sockets.owners = c.socketOwners()
	}
	if owner, seen := c.sockets.owners[peer]; seen {
		found.server = fmt.Sprintf("%s (pid %d)", owner.Name, owner.PID)
	}
	return found
}

// socketOwners takes the oldest of the processes that share a socket.
func (c *Collector) socketOwners() map[string]Entry {
	owners := map[string]Entry{}
	for _, entry := range c.table.All() {
		if entry.bare {
			continue
		}
		for _, file := range c.list(entry.PID).files {
			if other, shared := owners[file.Target]; file.IsSocket() && (!shared || entry.Start < other.Start) {
				owners[file.Target] = entry
			}
		}
	}
	return owners
}

func (s *socketLists) addressesSeenBy(pid int) map[string]string {
	namespace, _ := os.Readlink(path(pid, "ns/net"))
	if known := s.addresses[namespace]; known != nil {
		return known
	}
	view, err := procfs.NewFS(path(pid, ""))
	if err != nil {
		return nil
	}
	udp, _ := view.NetUDP()
	udp6, _ := view.NetUDP6()
	addresses := maps.Collect(farEnds(slices.Concat(tcpSockets(view), procfs.NetIPSocket(udp), procfs.NetIPSocket(udp6))))
	if s.addresses == nil {
		s.addresses = map[string]map[string]string{}
	}
	s.addresses[namespace] = addresses
	return addresses
}

// TCPPeer returns where a process's TCP connection leads, or "".
func TCPPeer(pid int) string {
	view, err := procfs.NewFS(path(pid, ""))
	if err != nil {
		return ""
	}
	held := Targets(pid)
	for socket, address := range farEnds(tcpSockets(view)) {
		if slices.Contains(held, socket) {
			return address
		}
	}
	return ""
}

func tcpSockets(view procfs.FS) procfs.NetIPSocket {
	// A list is missing where the kernel lacks its protocol.
	tcp, _ := view.NetTCP()   //nolint:staticcheck // netlink, its successor, sees only our own network namespace
	tcp6, _ := view.NetTCP6() //nolint:staticcheck // as above
	return procfs.NetIPSocket(slices.Concat(tcp, tcp6))
}

// farEnds yields each connected socket's descriptor target, and the address of its other end.
func farEnds(sockets procfs.NetIPSocket) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, line := range sockets {
			if line.RemPort != 0 && !yield(socketTarget(line.Inode), net.JoinHostPort(line.RemAddr.String(), strconv.FormatUint(line.RemPort, 10))) {
				return
			}
		}
	}
}
