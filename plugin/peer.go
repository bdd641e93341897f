package plugin

import (
	"fmt"
	"net"
	"os"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// peerCheck admits connections by the user at the other end. The run's directory
// is private too; this holds even if somebody opens it up.
type peerCheck struct {
	credentials.TransportCredentials
	owner uint32
}

func ownUserOnly() peerCheck {
	return peerCheck{insecure.NewCredentials(), uint32(os.Geteuid())}
}

func (c peerCheck) Clone() credentials.TransportCredentials { return c }

func (c peerCheck) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	uid, err := PeerUser(conn)
	if err != nil {
		return nil, nil, err
	}
	if uid != c.owner && uid != 0 {
		return nil, nil, fmt.Errorf("user %d may not reach a run of user %d", uid, c.owner)
	}
	return c.TransportCredentials.ServerHandshake(conn)
}

// PeerUser returns the user at the other end of a unix socket.
func PeerUser(conn net.Conn) (uid uint32, err error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, fmt.Errorf("%T is not a unix socket", conn)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	if controlErr := raw.Control(func(fd uintptr) { uid, err = socketPeerUser(int(fd)) }); controlErr != nil {
		return 0, controlErr
	}
	return uid, err
}
