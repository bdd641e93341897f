package procs

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

func TestMacOSArgumentsKeepTheirSpacesAndLeaveOutTheEnvironment(t *testing.T) {
	answer := append(binary.NativeEndian.AppendUint32(nil, 3), "/My Tools/python\x00\x00\x00/My Tools/python\x00\x00a b\x00SECRET=1\x00"...)
	if got := parseProcArgs(answer); !slices.Equal(got, []string{"/My Tools/python", "", "a b"}) {
		t.Errorf("got %q", got)
	}
	for size := range answer {
		if got := parseProcArgs(answer[:size]); len(got) > 3 {
			t.Errorf("%d bytes gave %q", size, got)
		}
	}
}

func TestModuleOf(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/libexec/platform-python /tmp/a/AnsiballZ_dnf.py":       "dnf",
		"python3 -X dev /tmp/a/AnsiballZ_db_query.py":                "db_query",
		"python3 /tmp/a/async_wrapper.py j1 5 /tmp/a/AnsiballZ_x.py": "",
		"sh -c /tmp/a/AnsiballZ_x.py":                                "",
		"python3 -c AnsiballZ_secret":                                "",
	} {
		if got := ModuleOf(strings.Fields(line)); got != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
}
