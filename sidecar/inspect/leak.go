package inspect

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	// leakMisses is how many looks in a row may find a leak's reader awake before the leak is forgotten.
	leakMisses       = 3
	longestLeakPause = 3 * time.Second
)

// leakClock measures how long a leaked pipe has been idle, in the task's ages.
type leakClock struct {
	found, quietSince, looked time.Duration
	read                      uint64
	cpu                       map[procs.ID]time.Duration // at the last look
	worked                    time.Duration              // since quietSince
	misses                    int
}

// advance takes one more sight of the leak. A nil clock is one that has not started.
func (c *leakClock) advance(leak *verdict.Leak, age time.Duration) *leakClock {
	read := bytesRead(leak)
	if c == nil {
		return &leakClock{found: age, quietSince: age, looked: age, read: read, cpu: maps.Clone(leak.CPU)}
	}
	var worked time.Duration
	for id, cpu := range leak.CPU {
		worked += max(cpu-c.cpu[id], 0)
	}
	c.worked += worked
	if read != c.read || verdict.AtWork(worked, age-c.looked) || verdict.AtWork(c.worked, age-c.quietSince) {
		c.quietSince, c.worked = age, 0
	} else if leak.Working { // starved, stopped or in I/O: this time does not count
		c.quietSince += age - c.looked
	}
	maps.DeleteFunc(c.cpu, func(id procs.ID, _ time.Duration) bool { _, seen := leak.CPU[id]; return !seen && !id.Alive() })
	maps.Copy(c.cpu, leak.CPU)
	c.read, c.looked, c.misses = read, age, 0
	return c
}

// bytesRead changes whenever a reader has had output. Without the kernel's counters, any waking counts.
func bytesRead(leak *verdict.Leak) uint64 {
	var total uint64
	for _, reader := range leak.Readers {
		count, err := procs.BytesRead(reader.PID)
		if err != nil {
			count = reader.Leads[0].Switches
		}
		total += count + uint64(reader.PID)
	}
	return total
}

// outlives reports whether the leak still stands although this finding did not see it.
func (c *leakClock) outlives(finding verdict.Finding) bool {
	if c == nil || !finding.Running {
		return false
	}
	c.misses++
	return c.misses <= leakMisses
}

// expiring reports whether the next finding may fail the task, and so must know every holder.
func (w *watch) expiring() bool {
	return w.leak != nil && w.LeakGrace > 0 && w.Age-w.leak.quietSince >= w.LeakGrace
}

func (w *watch) decideOnLeak() {
	leak, warning := w.finding.Leak, w.NoticeAfter
	if w.LeakGrace > 0 {
		warning = min(warning, w.LeakGrace/2)
		w.lookWithin(w.LeakGrace / 10)
	}
	w.lookWithin(longestLeakPause)
	switch {
	case w.expiring() && leak.Certain && !leak.Working:
		w.action = FailTask
		w.finding.Evidence = append(slices.Clip(w.finding.Evidence), fmt.Sprintf("no output and no work by the holder for leak_grace (%v); it was left running", w.LeakGrace))
		w.finding.Remedy += " If it does answer late, raise leak_grace."
	case w.noticeDue() || w.NoticeAfter > 0 && w.Age-w.leak.found >= warning:
		w.action = Notice
	}
}
