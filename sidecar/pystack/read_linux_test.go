package pystack

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The script has the place and the variables of Ansible's executor, and prints its own stack for comparison.
const script = `
import hashlib, sys, threading, time, traceback
def rest(): time.sleep(600)
def tell(): print(" ".join("%s:%d" % (f[2], f[1]) for f in traceback.extract_stack()[-2::-1]), flush=True)
def wörk():
    tell(); eval(sys.argv[1])
def _execute(retries):
    for attempt in range(1, retries + 1):` + "\n\n\n\n" + `
        if attempt == 2:
            list(map(lambda _: wörk(), [1]))
def _run_loop(items):
    for item_index, item in enumerate(items):
        _execute(4)
def descend(depth): return depth and sum(map(descend, [depth - 1]))
def spin():
    while True: descend(5)
threading.Thread(target=rest).start()
_run_loop(["a", "b", "c"])
`

// pythons returns the one on PATH, and those that the end-to-end tests use.
func pythons() []string {
	home, _ := os.UserHomeDir()
	found := []string{"python3"}
	for _, pattern := range []string{home + "/.pyenv/versions/3.*", "../../.cache/python/3.*", "/usr"} {
		more, _ := filepath.Glob(pattern + "/bin/python3")
		found = append(found, more...)
	}
	return found
}

func startPython(t testing.TB, python, work string) (pid int, stack string) {
	file := filepath.Join(t.TempDir(), "日本/ansible/executor/task_executor.py")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(python, "-S", file, work)
	command.Env, command.Stderr = append(os.Environ(), "LC_ALL=C.UTF-8"), os.Stderr
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	stack, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal("it did not get ready:", err)
	}
	return command.Process.Pid, strings.TrimSpace(stack)
}

func TestEachPythonIsReadAsItReadsItself(t *testing.T) {
	for _, python := range pythons() {
		for _, work := range []string{"rest()", "hashlib.pbkdf2_hmac('sha1', b'', b'', 2**30)", "spin()"} {
			t.Run(python+" "+work, func(t *testing.T) {
				pid, want := startPython(t, python, work)
				var sight Sight
				var err error
				for limit := time.Now().Add(10 * time.Second); time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
					if sight, err = Read(pid); len(sight.Stacks) != 2 || sight.Stacks[0].Frames[0].Function != "rest" {
						continue
					}
					var got strings.Builder
					for _, frame := range sight.Stacks[1].Frames {
						_, place, _ := strings.Cut(frame.String(), "日本/ansible/executor/task_executor.py:")
						line, function, _ := strings.Cut(place, " in ")
						got.WriteString(" " + function + ":" + line)
					}
					if strings.HasSuffix(got.String(), want) && sight.Item == 1 && sight.Items == 3 && sight.Attempt == 2 && sight.Attempts == 4 {
						return
					}
				}
				t.Errorf("want %s, got %#v, %v", want, sight, err)
			})
		}
	}
}

func TestAnotherProgramIsRefused(t *testing.T) {
	if sight, err := Read(os.Getpid()); err == nil {
		t.Errorf("got %+v", sight)
	}
}

func BenchmarkRead(b *testing.B) {
	pid, _ := startPython(b, "python3", "rest()")
	for b.Loop() {
		if _, err := Read(pid); err != nil {
			b.Fatal(err)
		}
	}
}
