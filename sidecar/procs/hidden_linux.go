package procs

import (
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// mountAge is how long the options of /proc are trusted: it can be remounted during a run.
const mountAge = 250 * time.Millisecond

var hiding struct {
	sync.Mutex
	read  time.Time
	hides bool
}

// hidesProcesses reports whether /proc may leave processes out. With hidepid it lists only
// those that we may trace, so even our own setuid or non-dumpable children are missing.
func hidesProcesses() bool {
	hiding.Lock()
	defer hiding.Unlock()
	if time.Since(hiding.read) > mountAge {
		hiding.read, hiding.hides = time.Now(), mountedWithHidepid() && !tracesAll()
	}
	return hiding.hides
}

func mountedWithHidepid() bool {
	mounts, err := procfs.GetMounts()
	for _, mount := range slices.Backward(mounts) { // the last covers the others
		if mount.MountPoint == "/proc" {
			_, set := mount.SuperOptions["hidepid"] // shown only when it is on
			return set
		}
	}
	return err != nil
}

// tracesAll also asks for init, since the root of a user namespace has the capability over its own processes alone.
func tracesAll() bool {
	const capSysPtrace = 19
	status, _ := readFile(os.Getpid(), "status")
	_, err := readEntry(1)
	return err == nil && number(field(status, "CapEff"), 16)&(1<<capSysPtrace) != 0
}

// addHiddenChildren asks the parent itself, whose list hidepid does not filter. Some kernels keep none.
func addHiddenChildren(process *Process) {
	for _, thread := range process.Threads {
		text, err := os.ReadFile(path(process.PID, taskFile(thread.TID, "children")))
		process.MayHaveChildren = process.MayHaveChildren || err != nil
		for word := range strings.FieldsSeq(string(text)) {
			if child := int(number(word, 10)); !slices.Contains(process.Children, child) {
				process.Children = append(process.Children, child)
			}
		}
	}
}
