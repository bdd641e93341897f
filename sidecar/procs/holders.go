package procs

import (
	"errors"
	"slices"
	"sync"
	"time"
)

// holderScanAge is too short for a pid to have been used again, which could hide a holder.
const holderScanAge = time.Second

// findHolders lists every process's descriptors. A holder can fork and exit behind the scan's
// back, so it goes on to the processes that have appeared meanwhile.
func (c *Collector) findHolders(controller ID) {
	c.holders = map[string][]int{}
	c.table.Expire(holderScanAge)
	counted := map[int]bool{}
	for range 4 {
		if err := c.table.Refresh(); err != nil {
			c.table.partial = true
			return
		}
		entries := slices.DeleteFunc(c.table.All(), func(entry Entry) bool { return counted[entry.PID] || entry.bare })
		if len(entries) == 0 {
			return
		}
		c.listAhead(entries)
		for _, entry := range entries {
			counted[entry.PID] = true
			c.noteHolder(entry, controller)
		}
	}
}

func (c *Collector) listAhead(entries []Entry) {
	if c.Readers == 0 {
		return
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool {
		_, known := c.descriptors[entry.PID]
		return known
	})
	listings := make([]listing, len(entries))
	var readers sync.WaitGroup
	for reader := range c.Readers {
		readers.Go(func() {
			for i := reader; i < len(entries); i += c.Readers {
				listings[i].files, listings[i].err = listFiles(entries[i].PID)
			}
		})
	}
	readers.Wait()
	for i, entry := range entries {
		c.descriptors[entry.PID] = listings[i]
	}
}

func (c *Collector) noteHolder(entry Entry, controller ID) {
	found := c.list(entry.PID)
	if found.err != nil && !errors.Is(found.err, ErrGone) && c.mayDescend(entry, controller) {
		if status, err := entry.Status(); err == nil && status.State != Zombie {
			c.Hidden = append(c.Hidden, status)
		}
	}
	for _, file := range found.files {
		if holders := c.holders[file.Target]; !file.IsSocket() && (holders == nil || holders[len(holders)-1] != entry.PID) {
			c.holders[file.Target] = append(holders, entry.PID)
		}
	}
}

// mayDescend reports whether a process may have been forked within the run. If so it is below the
// controller, or has been adopted by init or by an ancestor of the controller that acts as one.
func (c *Collector) mayDescend(entry Entry, controller ID) bool {
	if entry.Start < controller.Start {
		return false
	}
	for range len(c.table.entries) {
		parent, found := c.table.Entry(entry.Parent)
		if !found || parent.PID == 1 || parent.ID == controller {
			return true
		}
		if parent.Start <= controller.Start {
			return slices.Contains(subreapers, parent.Name)
		}
		entry = parent
	}
	return true
}

// The kernel does not tell who adopts orphans. These are the programs known to.
var subreapers = []string{"systemd", "init", "tini", "dumb-init", "catatonit", "conmon", "containerd-shim", "bwrap"}
