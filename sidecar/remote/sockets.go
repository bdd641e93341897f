package remote

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// States in /proc/net/tcp.
const (
	tcpConnecting = "02"
	tcpListening  = "0A"
)

var socketUser = regexp.MustCompile(`^users:\(\("(.{1,32}?)",pid=(\d{1,9}),`)

// address reads one of /proc/net/tcp, which is in words of the machine's own byte order.
func address(text string, bigEndian bool) string {
	host, port, _ := strings.Cut(text, ":")
	bytes, _ := hex.DecodeString(host)
	for word := range slices.Chunk(bytes, 4) {
		if !bigEndian {
			slices.Reverse(word)
		}
	}
	ip, valid := netip.AddrFromSlice(bytes)
	number, err := strconv.ParseUint(port, 16, 16)
	if !valid || err != nil || number == 0 {
		return ""
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(number)).String()
}

// readInet takes an inode, a table's name, both addresses and the state.
func (a *answer) readInet(words []string) {
	bigEndian := slices.Contains([]string{"s390x", "ppc64", "ppc", "sparc64"}, a.architecture)
	peer := verdict.Peer{Name: address(words[3], bigEndian), Network: true, Connecting: words[4] == tcpConnecting}
	if words[4] == tcpListening {
		peer.Name, peer.Listening = address(words[2], bigEndian), true
	}
	if peer.Name != "" {
		a.machine.Peers["socket:["+words[0]+"]"] = peer
	}
}

// readUnix takes an inode, and the path and users of its other end.
func (a *answer) readUnix(words []string) {
	var peer verdict.Peer
	if words[1] != "*" {
		peer.Name = shown(words[1])
	}
	if user := socketUser.FindStringSubmatch(strings.Join(words[2:], " ")); user != nil {
		peer.PID = integer(user[2])
		peer.Server = fmt.Sprintf("%s (pid %d)", procs.Printable(user[1]), peer.PID)
	}
	a.machine.Peers["socket:["+words[0]+"]"] = peer
}
