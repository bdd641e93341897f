//go:build amd64 || arm64

package hashseed_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"forkguard/sidecar/hashseed"
)

// The script prints a hash and its secret. It executes itself again for each byte of input.
const script = `
import ctypes, os, sys
print(hash(("text", None)), bytes((ctypes.c_char * 24).in_dll(ctypes.pythonapi, "_Py_HashSecret")).hex(), flush=True)
if os.read(0, 1):
    os.execv(sys.executable, sys.orig_argv)
`

type python struct {
	pid    int
	input  io.Writer
	output *bufio.Reader
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, seed *hashseed.Seed, command []string, env ...string) python {
	t.Helper()
	return startWith(t, seed, command, syscall.ProcAttr{Env: env, Sys: &syscall.SysProcAttr{}})
}

func startWith(t *testing.T, seed *hashseed.Seed, command []string, attr syscall.ProcAttr) python {
	t.Helper()
	stdin, input, err := os.Pipe()
	must(t, err)
	output, stdout, err := os.Pipe()
	must(t, err)
	must(t, output.SetDeadline(time.Now().Add(20*time.Second)))
	attr.Files = []uintptr{stdin.Fd(), stdout.Fd(), os.Stderr.Fd()}
	pid, err := seed.Start(command[0], command, attr)
	must(t, err)
	must(t, stdin.Close())
	must(t, stdout.Close())
	t.Cleanup(func() {
		_ = input.Close()
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	})
	return python{pid, input, bufio.NewReader(output)}
}

func (p python) line() string {
	line, _ := p.output.ReadString('\n')
	return line
}

// controller gives the script's command, what a first run of it printed, and that run's seed.
func controller(t *testing.T) (command []string, printed string, seed *hashseed.Seed) {
	t.Helper()
	path, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	must(t, err)
	command = []string{string(path), "-S", "-c", script}
	first := start(t, &hashseed.Seed{}, command)
	printed = first.line()
	return command, printed, hashseed.Of(first.pid, []string{"FORKGUARD_HASHES=" + strings.Fields(printed)[1]})
}

func TestANewPythonHashesAsTheControllerDoes(t *testing.T) {
	command, printed, seed := controller(t)
	if start(t, &hashseed.Seed{}, command).line() == printed {
		t.Fatal("two Pythons hash alike without our help")
	}
	throughShell := append([]string{"/bin/sh", "-c", `exec "$@"`, "wrapper"}, command...)
	for _, started := range []python{start(t, seed, command), start(t, seed, command, "PYTHONHASHSEED=7"), start(t, seed, throughShell)} {
		if got := started.line(); got != printed {
			t.Errorf("got %q, want %q", got, printed)
		}
	}
}

func TestItStillDoesAfterARestart(t *testing.T) {
	command, printed, seed := controller(t)
	template := start(t, seed, command)
	for range 3 {
		if got := template.line(); got != printed {
			t.Fatalf("got %q, want %q", got, printed)
		}
		seed.Restart(template.pid, func() { _, _ = template.input.Write([]byte{0}) })
	}
}

// A terminal that is being resized signals the whole group, at any moment of a start.
func TestSignalsDoNotStallTheStart(t *testing.T) {
	command, printed, seed := controller(t)
	group := startWith(t, &hashseed.Seed{}, command, syscall.ProcAttr{Sys: &syscall.SysProcAttr{Setpgid: true}}).pid
	defer time.AfterFunc(20*time.Second, func() { _ = syscall.Kill(-group, syscall.SIGKILL) }).Stop()
	for range 20 {
		var signalling sync.WaitGroup
		var sent atomic.Int64
		signalling.Go(func() {
			for began := time.Now(); time.Since(began) < 30*time.Millisecond; sent.Add(1) {
				_ = syscall.Kill(-group, syscall.SIGWINCH)
			}
		})
		for sent.Load() == 0 { // spinning, so that the signals come from another core
		}
		started := startWith(t, seed, command, syscall.ProcAttr{Sys: &syscall.SysProcAttr{Setpgid: true, Pgid: group}})
		signalling.Wait()
		if got := started.line(); got != printed {
			t.Fatalf("got %q, want %q", got, printed)
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", started.pid))
		must(t, err)
		if !strings.Contains(string(status), "SigBlk:\t0000000000000000\n") {
			t.Fatalf("signals are still blocked:\n%s", status)
		}
	}
}

func TestAProgramThatDrawsNoSecretIsLetGo(t *testing.T) {
	_, _, seed := controller(t)
	busy := `i=0; while [ $i -lt 3000 ]; do i=$((i+1)); : >/dev/null; done; grep TracerPid /proc/$$/status; read line`
	if got := start(t, seed, []string{"/bin/sh", "-c", busy}).line(); got != "TracerPid:\t0\n" {
		t.Errorf("got %q", got)
	}
}

// program stands for a Python before 3.12, whose None is in the program or in its library.
const program = `
#include <stdio.h>
#include <sys/random.h>
int none;
int run(void) {
	unsigned char secret[24];
	getrandom(secret, sizeof secret, GRND_NONBLOCK);
	for (int i = 0; i < 24; i++) printf("%02x", secret[i]);
	printf(" %lu\n", (unsigned long)&none);
	fflush(stdout);
	return getchar();
}
`

func TestNoneGetsTheControllersAddress(t *testing.T) {
	for name, build := range map[string]string{
		"in a library":         "gcc -shared -fPIC none.c -o libnone.so && gcc main.c $PWD/libnone.so",
		"in a movable program": "gcc -pie -fPIE main.c none.c",
		"in a fixed program":   "gcc -no-pie main.c none.c",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			must(t, os.WriteFile("none.c", []byte(program), 0o600))
			must(t, os.WriteFile("main.c", []byte("int run(void); int main(void) { return run(); }"), 0o600))
			must(t, exec.Command("sh", "-c", build).Run())
			command := []string{dir + "/a.out"}
			first := start(t, &hashseed.Seed{}, command)
			printed := first.line()
			got := start(t, hashseed.Of(first.pid, []string{"FORKGUARD_HASHES=" + printed}), command).line()
			if got != printed || got == "" {
				t.Errorf("got %q, want %q", got, printed)
			}
		})
	}
}
