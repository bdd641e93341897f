package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
)

const dirPrefix = "forkguard-"

// runDir is the run's private directory. If a cleaner removes it, the shim makes another and replaces this sidecar.
type runDir struct {
	name string
	held *os.File
}

// checkDir makes sure that the directory is one that we may trust and remove.
func checkDir(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return fmt.Errorf("cannot use the run's directory: %w", err)
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || info.Mode().Perm() != 0o700 || int(stat.Uid) != os.Geteuid() ||
		!strings.HasPrefix(filepath.Base(dir), dirPrefix) {
		return fmt.Errorf("%s is not a run's directory: that is this user's, has mode 0700 and is named %s*", dir, dirPrefix)
	}
	return nil
}

func openDir(name string) (runDir, error) {
	held, err := os.Open(name)
	if err != nil {
		return runDir{}, fmt.Errorf("cannot use the run's directory: %w", err)
	}
	_ = syscall.Flock(int(held.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) // systemd-tmpfiles ages nothing in a locked one
	return runDir{name, held}, checkDir(name)
}

// path leads to this very directory, even after another user has taken its name. Breadcrumbs name processes to end.
func (d runDir) path() string {
	if path := ownDescriptor(d.held); !procs.Blind() && exists(path) {
		return path
	}
	return d.name
}

// shared reports whether another sidecar has the directory open.
func (d runDir) shared() bool {
	return errors.Is(syscall.Flock(int(d.held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (d runDir) remove() {
	// A worker that was forked at the last moment may add its breadcrumbs meanwhile.
	for range 3 {
		if checkDir(d.name) != nil || os.RemoveAll(d.name) == nil {
			return
		}
	}
}

// recoverBreadcrumbs gives a process whose breadcrumbs went with an earlier directory a link to them in this one. They stay
// readable, also after its death, until the returned file is closed. That is nil if there was nothing to do.
func (s *Supervisor) recoverBreadcrumbs(pid int) *os.File {
	link := breadcrumbs.Path(s.dir, pid)
	if info, err := os.Lstat(link); procs.Blind() || err == nil && info.Mode().IsRegular() {
		return nil
	}
	_ = os.Remove(link) // an earlier sidecar's
	file, err := os.Open(breadcrumbs.HeldBy(pid))
	if err != nil {
		return nil
	}
	_ = os.Symlink(ownDescriptor(file), link) // without it, findings lose their stacks
	return file
}

func ownDescriptor(file *os.File) string {
	return procs.DescriptorPath(os.Getpid(), int(file.Fd()))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
