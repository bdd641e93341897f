package plugin

import (
	"slices"
	"strings"
	"testing"
)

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
