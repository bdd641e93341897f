package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// From OpenSSH's PROTOCOL.mux. Speaking it, rather than running ssh, tells a frozen master from a silent
// peer and both from a slow login, and leaves no way to open a connection by mistake.
const (
	muxVersion    = 4
	muxHello      = 0x00000001
	muxNewSession = 0x10000002
	muxAliveCheck = 0x10000004
	muxAlive      = 0x80000005
	muxOpened     = 0x80000006
	muxNoEscape   = 0xffffffff
	muxLongest    = 256 << 10
)

var (
	errNoMaster = errors.New("its ssh has no ControlMaster, and forkguard opens no connection of its own")
	errRefused  = errors.New("the connection takes no further session")
)

// master is a connection to an ssh ControlMaster. Its calls end with the context that it was dialled with.
type master struct {
	*net.UnixConn
	pid int
}

// dialMaster returns once the master has answered, for which it sends its peer nothing.
func dialMaster(ctx context.Context, socket string) (*master, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if errors.Is(err, syscall.EAGAIN) { // so many wait already that its queue is full
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, errNoMaster
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	m := &master{UnixConn: conn.(*net.UnixConn)}
	if _, err := m.receive(muxHello); err != nil {
		return nil, errNoMaster
	}
	if m.send(words(muxHello, muxVersion)) != nil || m.send(words(muxAliveCheck, 0)) != nil {
		return nil, errNoMaster
	}
	answer, err := m.receive(muxAlive)
	if err != nil || len(answer) < 8 {
		return nil, errNoMaster
	}
	m.pid = int(binary.BigEndian.Uint32(answer[4:]))
	return m, nil
}

// start runs a command with no terminal, input or forwarding. It returns its output once the peer has opened the session.
func (m *master) start(ctx context.Context, command string) (io.Reader, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	context.AfterFunc(ctx, func() { _ = output.Close() })

	// After the request's id: an empty string, four wishes, the escape character, and an empty terminal type.
	request := words(muxNewSession, 1, 0, 0, 0, 0, 0, muxNoEscape, 0, uint32(len(command)))
	if err := m.send(append(request, command...)); err != nil {
		return nil, errNoMaster
	}
	for _, file := range []*os.File{null, input, null} {
		if _, _, err := m.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(file.Fd())), nil); err != nil {
			return nil, errNoMaster
		}
	}
	_, err = m.receive(muxOpened)
	return output, err
}

func words(values ...uint32) (packed []byte) {
	for _, value := range values {
		packed = binary.BigEndian.AppendUint32(packed, value)
	}
	return packed
}

func (m *master) send(message []byte) error {
	_, err := m.Write(append(words(uint32(len(message))), message...))
	return err
}

func (m *master) receive(kind uint32) ([]byte, error) {
	var length uint32
	if err := binary.Read(m, binary.BigEndian, &length); err != nil || length < 4 || length > muxLongest {
		return nil, errNoMaster
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(m, message); err != nil {
		return nil, errNoMaster
	}
	if binary.BigEndian.Uint32(message) != kind {
		return nil, errRefused
	}
	return message[4:], nil
}
