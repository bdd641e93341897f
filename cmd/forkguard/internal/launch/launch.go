// Package launch starts a command so that every Ansible controller below it is guarded.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"forkguard/cmd/forkguard/internal/install"
)

var controllers = []string{"ansible", "ansible-playbook", "ansible-console"}

// CommandError says that the command itself could not be started.
type CommandError struct {
	Name string
	Err  error
}

func (e *CommandError) Error() string {
	if errors.Is(e.Err, exec.ErrNotFound) {
		return fmt.Sprintf("%q is not on PATH; activate the environment that holds it, or give its path", e.Name)
	}
	cause := e.Err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return fmt.Sprintf("cannot run %q: %v", e.Name, cause)
}

func (e *CommandError) Unwrap() error { return e.Err }

// Status is what a shell would exit with.
func (e *CommandError) Status() int {
	if errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// Exec replaces this process with the guarded command, and returns only on failure.
func Exec(args []string) error {
	shim, err := install.Find()
	if err != nil {
		return err
	}
	path, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a relative PATH entry is the user's choice
		return &CommandError{args[0], err}
	}
	python := pythonOf(path)
	mark := ""
	// A controller that we start ourselves is sure to be guarded, and an outer run has its own check.
	if (python == nil || !slices.Contains(controllers, filepath.Base(args[0]))) && os.Getenv(install.MarkVariable) == "" {
		mark = startGuardCheck()
	}
	env := shim.Env(os.Environ(), mark)

	program, argv := path, args
	if ignoresEnvironment(python) {
		program, argv = python[0], slices.Concat(python, []string{"-c", hookThenScript, shim.Hook(), path}, args[1:])
	}
	err = syscall.Exec(program, argv, env)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!, which execvp too gives to the shell
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	_ = os.Remove(mark)
	return &CommandError{args[0], err}
}
