package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"forkguard/sidecar/lifetime"
)

// DumpStacks answers SIGUSR1. From Ansible 2.22 users send that to the controller's children, and each
// writes a file of stacks. We stand where the spawned workers would, so we pass it on, and say so in our own file.
func (s *Supervisor) DumpStacks() {
	var folder string
	var busy []*lifetime.Process
	var index strings.Builder
	s.update(func() {
		folder = s.hello.GetStackFolder()
		for _, w := range s.workers {
			if w.task != nil && !w.watched && w.process != nil {
				busy = append(busy, w.process)
				fmt.Fprintf(&index, "%s: %q on %q\n", stackFileName(w.pid), w.task.Name, w.task.Host)
			}
		}
	})
	if folder == "" { // on this Ansible the signal would end a worker
		return
	}
	for _, process := range busy {
		_ = process.Signal(syscall.SIGUSR1) // it may have just ended
	}
	// The name is easy to guess, and the folder may be /tmp.
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	file, err := os.OpenFile(filepath.Join(folder, stackFileName(os.Getpid())), flags, 0o600)
	if err != nil {
		return // Ansible too says nothing
	}
	defer file.Close()
	fmt.Fprintf(file, "*** Process %d is forkguard's sidecar. Its workers' stacks are in:\n\n%s\n", os.Getpid(), &index)
	own := make([]byte, 1<<20)
	_, _ = file.Write(own[:runtime.Stack(own, true)])
}

func stackFileName(pid int) string { return fmt.Sprintf("ansible-%d.debug", pid) }
