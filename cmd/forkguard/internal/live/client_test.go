package live

import (
	"net"
	"os"
	"testing"
)

func TestTheSocketMustBeTheRunsUsers(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir) // for a short address
	listener, err := net.Listen("unix", "plugin1")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := Run{Dir: ".", UID: uint32(os.Geteuid())}.connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := (Run{Dir: ".", UID: uint32(os.Geteuid()) + 1}).connect(t.Context()); err == nil {
		t.Error("a socket of the wrong user was accepted")
	}
}
