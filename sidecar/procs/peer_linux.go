package procs

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

// From <linux/unix_diag.h>.
const (
	showPeer       = 0x4
	attributePeer  = 2
	showQueue      = 0x8
	attributeQueue = 3
	answerSize     = 16 // of struct unix_diag_msg
)

type peerRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                uint16
	States, Inode    uint32
	Show             uint32
	Cookie           [2]uint32
}

// peerOf asks the kernel for the other end of a unix socket, which /proc does not show. It gives "" if it cannot
// tell, as for a connection that has not been accepted.
func peerOf(target string) string {
	if peers := askDiag(target, showPeer, attributePeer); len(peers) > 0 {
		return peers[0]
	}
	return ""
}

// Peers returns the sockets that are connected to a unix socket, or that wait for it to accept them.
func Peers(target string) []string {
	return append(askDiag(target, showQueue, attributeQueue), askDiag(target, showPeer, attributePeer)...)
}

// askDiag returns the sockets that one attribute of a unix socket lists.
func askDiag(target string, show uint32, wanted uint16) (sockets []string) {
	request := peerRequest{Family: unix.AF_UNIX, Show: show, Cookie: [2]uint32{^uint32(0), ^uint32(0)}}
	if _, err := fmt.Sscanf(target, "socket:[%d]", &request.Inode); err != nil {
		return nil
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, message); err != nil {
		return nil
	}
	// The kernel answers before the write returns, with what was asked for as the first attribute.
	var answer [1024]byte
	const attribute = unix.NLMSG_HDRLEN + answerSize
	n, err := unix.Read(fd, answer[:])
	if err != nil || n < attribute+8 || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY ||
		binary.NativeEndian.Uint16(answer[attribute+2:]) != wanted {
		return nil
	}
	end := min(n, attribute+int(binary.NativeEndian.Uint16(answer[attribute:])))
	for at := attribute + 4; at+4 <= end; at += 4 {
		if inode := binary.NativeEndian.Uint32(answer[at:]); inode != 0 {
			sockets = append(sockets, socketTarget(uint64(inode)))
		}
	}
	return sockets
}
