//go:build amd64 || arm64

package hashseed

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Seed is what a controller's hashes follow. With the zero Seed, a Python picks its own.
type Seed struct {
	secret []byte
	// Before Python 3.12, None's hash is its address. This is the file that holds None, and where that is mapped.
	image string
	base  uint64
	// loader is set if the image is the program itself. The kernel would place that at random, but a loader can be told.
	loader string
}

// Of reads the shim's variable: the secret in hex, and None's address if that matters.
func Of(controller int, env []string) *Seed {
	var seed Seed
	var none uintptr
	for _, entry := range env {
		_, _ = fmt.Sscanf(entry, "FORKGUARD_HASHES=%x %d", &seed.secret, &none)
	}
	if none != 0 {
		seed.image, seed.base = imageAt(controller, none)
		seed.loader = loaderOf(seed.image)
	}
	return &seed
}

// Start is syscall.ForkExec. Where tracing is forbidden, the Python starts without it.
func (s *Seed) Start(path string, command []string, attr syscall.ProcAttr) (int, error) {
	if s.secret != nil && !grantsPrivileges(path) {
		if pid, started := s.startTraced(slices.Concat([]string{path}, command[1:]), attr); started {
			return pid, nil
		}
	}
	*s = Seed{} // a seccomp filter that has just killed the child would kill us in Restart
	return syscall.ForkExec(path, command, &attr)
}

// Restart is for a child from Start that executes itself again once exec has been called.
func (s *Seed) Restart(pid int, exec func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	isTraced := s.secret != nil && seize(pid)
	exec()
	if isTraced {
		s.follow(pid)
	}
}

func (s *Seed) startTraced(command []string, attr syscall.ProcAttr) (pid int, started bool) {
	// A tracer is a thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sys := *attr.Sys
	sys.Ptrace, attr.Sys = true, &sys
	// Given a seed, Python would draw no secret for us to replace.
	attr.Env = slices.DeleteFunc(slices.Clone(attr.Env), func(entry string) bool { return strings.HasPrefix(entry, "PYTHONHASHSEED=") })
	if s.loader != "" {
		command, attr.Env = slices.Insert(command, 0, s.loader), append(attr.Env, "FORKGUARD_LOADER="+s.loader)
	}
	pid, usual, err := forkExecUndisturbed(command, &attr)
	if err != nil {
		return 0, false
	}
	if started = isStopped(pid) && setSignalMask(pid, &usual) && s.follow(pid); !started {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = unix.Wait4(pid, nil, 0, nil)
	}
	return pid, started
}

// forkExecUndisturbed starts the child with its signals blocked, and gives the mask that it would have had.
// A traced child stops for any signal, and before its exec this thread, which waits in vfork, could not let it go on.
func forkExecUndisturbed(command []string, attr *syscall.ProcAttr) (pid int, usual unix.Sigset_t, err error) {
	var blocked unix.Sigset_t
	blocked.Val[0] = ^uint64(1 << (unix.SIGTRAP - 1)) // which reports the exec
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &usual); err != nil {
		return 0, usual, err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &usual, nil) }()
	pid, err = syscall.ForkExec(command[0], command, attr)
	return pid, usual, err
}

// grantsPrivileges reports a program that the kernel would run without them while it is traced.
func grantsPrivileges(path string) bool {
	if _, err := unix.Getxattr(path, "security.capability", nil); err == nil {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0
}

func imageAt(pid int, address uintptr) (path string, base uint64) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "", 0
	}
	mappings, _ := process.ProcMaps()
	for _, mapping := range mappings {
		if mapping.Pathname != path {
			path, base = mapping.Pathname, uint64(mapping.StartAddr)
		}
		if address < mapping.EndAddr {
			return path, base
		}
	}
	return "", 0
}

// loaderOf gives nothing for a library, or for a program that has a fixed address.
func loaderOf(image string) string {
	file, err := elf.Open(image)
	if err != nil {
		return ""
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP && file.Type == elf.ET_DYN {
			name, _ := io.ReadAll(segment.Open())
			return unix.ByteSliceToString(name)
		}
	}
	return ""
}
