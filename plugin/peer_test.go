package plugin

import (
	"net"
	"os"
	"slices"
	"strings"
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

func TestOnlyTheHandshakeLeavesTheEnvironment(t *testing.T) {
	got := WithoutHandshake([]string{"A=1", "FORKGUARD_PLUGIN=supervise", "PLUGIN_UNIX_SOCKET_DIR=/x", "PLUGIN_PLAYBOOK=site.yml"})
	if !slices.Equal(got, []string{"A=1", "PLUGIN_PLAYBOOK=site.yml"}) {
		t.Error(got)
	}
}

func TestJSONUsesTheProtoNames(t *testing.T) {
	text, err := jsonCodec{}.Marshal(&Verdict{MayStillBeRunning: true})
	if err != nil || !strings.Contains(string(text), `"may_still_be_running"`) {
		t.Error(string(text), err)
	}
}
