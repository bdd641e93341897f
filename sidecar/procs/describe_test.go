package procs

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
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

// No macOS machine runs these tests, so this reads what would be compiled there.
func TestMacOSCommandLinesDoNotComeFromPs(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "forkguard/...")
	list.Env = append(os.Environ(), "GOOS=darwin")
	files, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	askKernel := false
	for file := range strings.Lines(string(files)) {
		source, err := os.ReadFile(strings.TrimSpace(file))
		if err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(source, []byte(".Cmdline")) {
			t.Errorf("%s has gopsutil run ps, and split its answer at spaces; use Arguments", strings.TrimSpace(file))
		}
		askKernel = askKernel || bytes.Contains(source, []byte(`"kern.procargs2"`))
	}
	if !askKernel {
		t.Error("nothing reads kern.procargs2")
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
