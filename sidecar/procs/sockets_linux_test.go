package procs

import (
	"net"
	"os"
	"slices"
	"testing"
)

func TestAUnixSocketsPathKeepsItsSpaces(t *testing.T) {
	got := parseUnixSockets(`Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01   812 /run/two  spaces
0000000000000000: 00000003 00000000 00000000 0001 03 90210
0000000000000000: 00000003 00000000 00000000 0001 03 90211 @abstract
`)
	if want := []namedSocket{{"socket:[812]", "/run/two  spaces", false}, {"socket:[90211]", "@abstract", true}}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestTCPPeerPassesOverAListener(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := TCPPeer(os.Getpid()); got != listener.Addr().String() {
		t.Errorf("got %q, want %s", got, listener.Addr())
	}
}
