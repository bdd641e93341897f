package procs

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// Entry is a process's place in the family tree.
type Entry struct {
	ID
	Name    string
	Parent  int
	Group   int
	Session int
	bare    bool // a kernel thread or a zombie, which holds no descriptor
}

// Table is the machine's family tree. Not every kernel lists a process's children,
// so it is built from every process's parent. It is not safe for concurrent use.
type Table struct {
	entries  map[int]Entry
	children map[int][]int
	read     time.Time // when its oldest entry was
	partial  bool      // some process could not be read, or may not be listed
	// remotes are the other ends of sockets, which are dear to find and do not change.
	remotes map[string]remote
}

// ReadTable reads every process, at some tens of microseconds each.
func ReadTable() (*Table, error) {
	table := &Table{}
	return table, table.Refresh()
}

// Expire makes the next Refresh read every process anew, if any was read longer ago than age.
func (t *Table) Expire(age time.Duration) {
	if time.Since(t.read) > age {
		t.entries = nil
	}
}

// Refresh drops the processes that have ended and reads those that are new or have lost
// their parent. It cannot notice a pid that was used again since the last call.
func (t *Table) Refresh() error {
	pids, err := PIDs()
	if err != nil {
		return err
	}
	if t.entries == nil {
		t.read = time.Now()
	}
	listed := make(map[int]bool, len(pids))
	for _, pid := range pids {
		listed[pid] = true
	}
	entries, children := make(map[int]Entry, len(pids)), map[int][]int{}
	t.partial = hidesProcesses()
	for _, pid := range pids {
		entry, known := t.entries[pid]
		if !known || entry.Parent != 0 && !listed[entry.Parent] {
			if entry, err = readEntry(pid); err != nil {
				t.partial = t.partial || !errors.Is(err, ErrGone)
				continue
			}
		}
		entries[pid] = entry
		if entry.Parent != pid {
			children[entry.Parent] = append(children[entry.Parent], pid)
		}
	}
	t.entries, t.children = entries, children
	return nil
}

// Entry returns the process that had pid when the table was read.
func (t *Table) Entry(pid int) (Entry, bool) {
	entry, found := t.entries[pid]
	return entry, found
}

// All returns every process, by pid.
func (t *Table) All() []Entry { return t.lookUp(slices.Sorted(maps.Keys(t.entries))) }

// Children returns pid's children, zombies included.
func (t *Table) Children(pid int) []Entry { return t.lookUp(t.children[pid]) }

// Descendants returns everything below pid, parents before their children.
func (t *Table) Descendants(pid int) []Entry {
	found := slices.Clone(t.children[pid])
	for i := 0; i < len(found); i++ {
		if found[i] == pid { // entries read at different moments can form a loop
			return t.lookUp(found[:i])
		}
		found = append(found, t.children[found[i]]...)
	}
	return t.lookUp(found)
}

func (t *Table) lookUp(pids []int) []Entry {
	entries := make([]Entry, len(pids))
	for i, pid := range pids {
		entries[i] = t.entries[pid]
	}
	return entries
}

// Partial reports whether the machine may have processes that the table lacks.
func (t *Table) Partial() bool { return t.partial }
