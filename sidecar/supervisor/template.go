package supervisor

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"forkguard/sidecar/hashseed"
	"forkguard/sidecar/lifetime"
)

const (
	outputKept = 4096
	// lastWords bounds the wait for a lost template's status and output, whose
	// pipe its workers may hold.
	lastWords = 200 * time.Millisecond
)

// fromOutside are the signals that say nothing of whether the next template will start.
var fromOutside = []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT}

// templateListener hears from the template, in order, on one goroutine.
type templateListener interface {
	Forked(pid int)
	ForkFailed(errno syscall.Errno)
	Reaped(pid int, status syscall.WaitStatus)
	// Lost comes last. There is output only if the template failed to start by its own fault.
	Lost(status *syscall.WaitStatus, output string)
}

// templateProcess is the single-threaded Python process that forks workers. It speaks a line protocol.
type templateProcess struct {
	*lifetime.Process
	Command        []string
	seed           *hashseed.Seed
	socket, stderr *os.File
}

// startTemplate runs the command in this process's session and group, with its limits
// and umask, and with the controller's hashes.
func startTemplate(command, env []string, seed *hashseed.Seed) (*templateProcess, error) {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	socket, childSocket, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer childSocket.Close()
	stderr, childStderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStderr.Close()

	// Not os/exec, whose Wait would hold a thread for the whole run.
	files := []uintptr{null.Fd(), null.Fd(), childStderr.Fd(), childSocket.Fd()}
	pid, err := seed.Start(path, command, syscall.ProcAttr{Env: env, Files: files, Sys: lifetime.Dependent()})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	process, err := lifetime.Open(pid)
	if err != nil {
		return nil, err
	}
	return &templateProcess{Process: process, Command: command, seed: seed, socket: socket, stderr: stderr}, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // so that NewFile registers it with the poller
	return os.NewFile(uintptr(fds[0]), "template"), os.NewFile(uintptr(fds[1]), "template"), nil
}

// Fork orders workers, and never blocks. A failure shows as the template's loss.
func (t *templateProcess) Fork(count int) {
	go func() { _, _ = t.socket.WriteString(strings.Repeat("fork\n", count)) }()
}

// Kill ends the template; its workers go on.
func (t *templateProcess) Kill() { _ = t.Signal(syscall.SIGKILL) }

// Listen reports to the listener until the template is lost.
func (t *templateProcess) Listen(listener templateListener) {
	output := make(chan string, 1)
	go func() { output <- tail(t.stderr) }()
	// A worker that has just been forked still holds the socket.
	t.OnExit(func() { _ = t.socket.SetReadDeadline(time.Now().Add(lastWords)) })

	ready := false
	for lines := bufio.NewScanner(t.socket); lines.Scan(); {
		var word string
		var first, second int
		switch n, _ := fmt.Sscan(lines.Text(), &word, &first, &second); {
		case word == "ready":
			ready = true
		case word == "restarting":
			t.seed.Restart(t.PID, func() { go func() { _, _ = t.socket.WriteString("exec\n") }() })
		case word == "again":
			t.Fork(1)
		case word == "forked" && n == 2:
			listener.Forked(first)
		case word == "failed" && n == 2:
			listener.ForkFailed(syscall.Errno(first))
		case word == "exited" && n == 3:
			listener.Reaped(first, syscall.WaitStatus(second))
		}
	}

	status := t.Reap(lastWords)
	if ready || status != nil && slices.Contains(fromOutside, status.Signal()) {
		listener.Lost(status, "")
		return
	}
	_ = t.stderr.SetReadDeadline(time.Now().Add(lastWords))
	listener.Lost(status, <-output)
}

// Reap gives the template some time to end, kills it otherwise, and returns its
// status if that can be had.
func (t *templateProcess) Reap(patience time.Duration) *syscall.WaitStatus {
	if !t.Await(time.Now().Add(patience)) {
		t.Kill()
		t.Await(time.Now().Add(lastWords))
	}
	var status syscall.WaitStatus
	if pid, _ := syscall.Wait4(t.PID, &status, syscall.WNOHANG, nil); pid != t.PID {
		return nil
	}
	return &status
}

func tail(stream io.Reader) string {
	var kept []byte
	chunk := make([]byte, outputKept)
	for {
		n, err := stream.Read(chunk)
		kept = append(kept, chunk[:n]...)
		kept = kept[max(len(kept)-outputKept, 0):]
		if err != nil {
			return strings.ToValidUTF8(string(kept), "?")
		}
	}
}
