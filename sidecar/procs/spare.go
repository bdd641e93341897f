package procs

import (
	"bytes"
	"io/fs"
	"path/filepath"
)

// PlentyOfProcesses is more processes than any run can use.
const PlentyOfProcesses = 1 << 20

// ampleSpare is so much that counting the user's own threads could change nothing.
const ampleSpare = 10_000

// SpareProcesses says how many more processes and threads a user could start, under
// their RLIMIT_NPROC and the cgroup's pids.max. It is at most PlentyOfProcesses.
func SpareProcesses(root fs.FS, uid int, userLimit uint64) int {
	spare := PlentyOfProcesses
	if uid != 0 && userLimit < PlentyOfProcesses { // the limit does not bind root
		if spare = int(userLimit) - machineThreads(root); spare < ampleSpare {
			spare = int(userLimit) - userThreads(root, uid)
		}
	}
	for _, dir := range cgroups(root, "pids") {
		if most, limited := readNumber(root, filepath.Join(dir, "pids.max"), ""); limited {
			current, _ := readNumber(root, filepath.Join(dir, "pids.current"), "")
			spare = min(spare, most-current)
		}
	}
	return max(spare, 0)
}

func machineThreads(root fs.FS) int {
	load, _ := fs.ReadFile(root, "proc/loadavg")
	_, total, _ := bytes.Cut(load, []byte("/"))
	threads, _ := numberAfter(total, "")
	return threads
}

func userThreads(root fs.FS, uid int) (total int) {
	entries, _ := fs.ReadDir(root, "proc")
	for _, entry := range entries {
		if _, isProcess := numberAfter([]byte(entry.Name()), ""); !isProcess {
			continue
		}
		status, _ := fs.ReadFile(root, filepath.Join("proc", entry.Name(), "status"))
		if owner, ok := numberAfter(status, "Uid:"); ok && owner == uid {
			threads, _ := numberAfter(status, "Threads:")
			total += threads
		}
	}
	return total
}
