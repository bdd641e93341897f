package notes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// HeldBy returns the path in /proc at which a process has its own notes open, even if
// they have been removed. It gives "" for any other process, and where there is no /proc.
func HeldBy(pid int) string {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		target = strings.TrimSuffix(target, " (deleted)")
		if dir := filepath.Dir(target); target == Path(dir, pid) && strings.HasPrefix(filepath.Base(dir), "forkguard-") {
			return descriptor
		}
	}
	return ""
}
