package inspect

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestASocketsPeerIsNamed(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "a b")} {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		want, script := listener.Addr().String(), fmt.Sprintf("s = socket.socket(socket.AF_UNIX); s.connect(%q)", address)
		if tcp, is := listener.Addr().(*net.TCPAddr); is {
			script = fmt.Sprintf("s = socket.create_connection(('127.0.0.1', %d), 600)", tcp.Port)
		} else {
			want += fmt.Sprintf(", held by inspect.test (pid %d)", os.Getpid())
		}
		s := newStage(t, Task{NoticeAfter: time.Second}, "import socket; "+script+"; ready(); s.recv(1)")
		accepted, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer accepted.Close()
		decision := s.await(func(r Decision) bool { return r.Peer != "" })[0]
		if !strings.Contains(decision.Cause, "waits on a socket to "+want) || strings.Contains(decision.WaitsOn, want) {
			t.Errorf("got %+v", decision)
		}
	}
}
