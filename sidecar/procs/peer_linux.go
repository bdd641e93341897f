package procs

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

// From <linux/unix_diag.h>.
const (
	showPeer      = 0x4
	attributePeer = 2
	answerSize    = 16 // of struct unix_diag_msg
)

type peerRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                uint16
	States, Inode    uint32
	Show             uint32
	Cookie           [2]uint32
}

// peerOf asks the kernel for the other end of a unix socket, which /proc does not show. It gives "" if it cannot tell.
func peerOf(target string) string {
	request := peerRequest{Family: unix.AF_UNIX, Show: showPeer, Cookie: [2]uint32{^uint32(0), ^uint32(0)}}
	if _, err := fmt.Sscanf(target, "socket:[%d]", &request.Inode); err != nil {
		return ""
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, message); err != nil {
		return ""
	}
	// The kernel answers before the write returns, with the peer as the first attribute.
	var answer [256]byte
	const attribute = unix.NLMSG_HDRLEN + answerSize
	n, err := unix.Read(fd, answer[:])
	if err != nil || n < attribute+8 || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY ||
		binary.NativeEndian.Uint16(answer[attribute+2:]) != attributePeer {
		return ""
	}
	return fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(answer[attribute+4:]))
}
