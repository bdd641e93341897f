package procs

import "fmt"

// DescriptorPath leads to what a process has open, even if that has been removed.
func DescriptorPath(pid, fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", pid, fd) }

// Targets lists what a process's descriptors lead to.
func Targets(pid int) (targets []string) {
	for _, file := range Descriptors(pid) {
		targets = append(targets, file.Target)
	}
	return targets
}

// Target returns what one descriptor leads to, or "".
func Target(pid, fd int) string { return readLink(pid, fd).Target }
