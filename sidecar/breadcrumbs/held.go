package breadcrumbs

import (
	"path/filepath"
	"strings"

	"forkguard/sidecar/procs"
)

// HeldBy returns the path in /proc at which a process has its own breadcrumbs open, even if
// they have been removed. It gives "" for any other process, and where there is no /proc.
func HeldBy(pid int) string {
	for _, file := range procs.Descriptors(pid) {
		target := strings.TrimSuffix(file.Target, " (deleted)")
		if dir := filepath.Dir(target); target == Path(dir, pid) && strings.HasPrefix(filepath.Base(dir), "forkguard-") {
			return procs.DescriptorPath(pid, file.FD)
		}
	}
	return ""
}
