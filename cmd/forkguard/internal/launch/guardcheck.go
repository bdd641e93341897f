package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"forkguard/sidecar/lifetime"
)

// GuardCheckCommand is the hidden command that calls CheckGuarded.
const GuardCheckCommand = "run-guard-check"

const markPrefix = "forkguard-mark-"

// startGuardCheck leaves a process behind to see whether anything gets guarded, and
// returns the file that it will read. Staying as the command's parent would do
// too, but no parent passes on every signal exactly once. If there can be no
// such process, the command runs all the same.
func startGuardCheck() (mark string) {
	binary, err := os.Executable()
	if err != nil || os.Getpid() == 1 { // nothing outlives a container's first process
		return ""
	}
	file, err := os.CreateTemp("/tmp", markPrefix) // TMPDIR may be relative, and the command may move
	if err != nil {
		return ""
	}
	_ = file.Close()
	// Through a shell that exits, so that the command has no child that it did not start.
	shell := exec.Command("/bin/sh", "-c", `"$@" &`, "sh", binary, GuardCheckCommand, strconv.Itoa(os.Getpid()), file.Name())
	shell.Stderr, shell.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if shell.Run() != nil {
		_ = os.Remove(file.Name())
		return ""
	}
	return file.Name()
}

// CheckGuarded waits for a process to end, and reports whether the mark is still empty.
func CheckGuarded(pid, mark string) (unguarded bool, err error) {
	number, err := strconv.Atoi(pid)
	if err != nil || !strings.HasPrefix(filepath.Base(mark), markPrefix) {
		return false, fmt.Errorf("%q and %q are not a pid and a mark", pid, mark)
	}
	if command, err := lifetime.Open(number); err == nil {
		ended := make(chan struct{})
		command.OnExit(func() { close(ended) })
		<-ended
	}
	defer os.Remove(mark)
	info, err := os.Stat(mark)
	return err == nil && info.Size() == 0, nil
}
