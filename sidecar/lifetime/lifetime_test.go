package lifetime

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
)

const patience = 20 * time.Second

func bothWays(t *testing.T, test func(*testing.T)) {
	for name, value := range map[string]string{"events": "", "polling": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(PollVariable, value)
			test(t)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, dir, script string) *Process {
	command := exec.Command("sh", "-c", script)
	command.Dir = dir
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	process := must(Open(command.Process.Pid))
	t.Cleanup(func() {
		process.Close()
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return process
}

// named waits for the process that writes its pid to a file.
func named(t *testing.T, dir, name string) *Process {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			process := must(Open(pid))
			t.Cleanup(func() {
				_ = process.Signal(syscall.SIGKILL)
				process.Close()
			})
			return process
		}
	}
	t.Fatal("no pid in", name)
	return nil
}

func TestAnExitIsHeardOfBeforeItIsReaped(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		process, exited := start(t, "", "exec sleep 60"), make(chan struct{})
		if polling := os.Getenv(PollVariable) != ""; polling && process.events != nil {
			t.Fatal("the fallback is not under test")
		}
		process.OnExit(func() { close(exited) })
		if process.Await(time.Now().Add(20*time.Millisecond)) || process.Signal(syscall.SIGKILL) != nil {
			t.Fatal("it should be alive, and take a signal")
		}
		select {
		case <-exited:
		case <-time.After(patience):
			t.Fatal("no exit")
		}
	})
}

func TestAReusedPidIsNeverSignalled(t *testing.T) {
	t.Setenv(PollVariable, "1")
	newcomer := start(t, "", "exec sleep 60")
	earlier := &Process{PID: newcomer.PID, Start: newcomer.Start - 1}
	if _, err := Hold(earlier.ID); err == nil || !earlier.Over() {
		t.Error("the newcomer passed for the earlier process")
	}
	if earlier.Signal(syscall.SIGKILL) != nil || newcomer.Await(time.Now().Add(50*time.Millisecond)) {
		t.Error("the newcomer was signalled")
	}
}

func TestAWorkerCanBeEndedAlone(t *testing.T) {
	dir := t.TempDir()
	worker := start(t, dir, "sleep 60 & echo $! > child; exec sleep 60")
	child := named(t, dir, "child")
	End(dir, must(procs.Read(os.Getpid())), Victim{PID: worker.PID, Worker: worker, Alone: true})
	if !worker.Await(time.Now().Add(patience)) || child.Over() {
		t.Error("only the worker should have ended")
	}
}

func TestEndSparesWhatWasDetached(t *testing.T) {
	// Under nohup our children would inherit the mark of a detached job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	bothWays(t, func(t *testing.T) {
		dir := t.TempDir()
		worker := start(t, dir, `
			echo 'echo $$ > $1; exec sleep 60' > job
			ln -s /bin/sh ssh
			sh job unnoted &
			exec sleep 60`)
		unnoted := named(t, dir, "unnoted")
		command := start(t, dir, `
			sh job child &
			(trap '' TERM; sh job stubborn) &
			sh job stopped &
			nohup sh job nohup >/dev/null 2>&1 &
			perl -MPOSIX -e 'setsid; exec @ARGV' sh job session &
			./ssh -c 'sh job proxy & echo $$ > client; wait' &
			wait`)
		doomed := map[string]*Process{"worker": worker, "command": command, "unnoted": unnoted}
		for _, name := range []string{"child", "stubborn", "stopped", "client"} {
			doomed[name] = named(t, dir, name)
		}
		spared := map[string]*Process{"stranger": start(t, dir, "exec sleep 60")}
		for _, name := range []string{"nohup", "session", "proxy"} {
			spared[name] = named(t, dir, name)
		}
		_ = doomed["stopped"].Signal(syscall.SIGSTOP)
		now := int(Now().Seconds())
		text := fmt.Sprintf("#command %d %d\n#command %d %d\n", spared["stranger"].PID, now-60, command.PID, now+1)
		if err := os.WriteFile(breadcrumbs.Path(dir, worker.PID), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}

		End(dir, must(procs.Read(os.Getpid())), Victim{PID: worker.PID, Worker: worker})

		for name, process := range doomed {
			if !process.Await(time.Now().Add(patience)) {
				t.Error(name, "lives")
			}
		}
		for name, process := range spared {
			if process.Over() {
				t.Error(name, "was ended")
			}
		}
	})
}

func TestEndMissesNoChildThatIsBeingStarted(t *testing.T) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	const forking = `i=0; while [ $((i += 1)) -lt 300 ]; do sleep 60 & [ $i = 5 ] && echo; done; wait`
	for name, script := range map[string]string{"by the worker": forking, "by its command": "(" + forking + ") & wait"} {
		t.Run(name, func(t *testing.T) {
			reader, writer, _ := os.Pipe()
			defer reader.Close()
			command := exec.Command("sh", "-c", script)
			command.Stdout, command.SysProcAttr = writer, &syscall.SysProcAttr{Setsid: true}
			if err := errors.Join(command.Start(), writer.Close(), reader.SetDeadline(time.Now().Add(patience))); err != nil {
				t.Fatal(err)
			}
			worker := must(Open(command.Process.Pid))
			defer func() {
				_ = syscall.Kill(-worker.PID, syscall.SIGKILL)
				_ = command.Wait()
				worker.Close()
			}()
			must(reader.Read(make([]byte, 1)))

			End(t.TempDir(), must(procs.Read(os.Getpid())), Victim{PID: worker.PID, Worker: worker})

			if _, err := io.ReadAll(reader); err != nil {
				t.Error("a child still holds the pipe:", err)
			}
		})
	}
}
