package remote

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// lockTable gathers what the probe says of file locks, by inode. Any user may read who holds
// and who waits, but the path shows only in a descriptor or as one of the well-known ones.
type lockTable struct {
	holders, blocked, named map[int][]int
	paths                   map[int]string
	opened                  map[[2]int]int // by pid and descriptor
	pidFiles                map[string]int
}

func newLockTable() lockTable {
	return lockTable{map[int][]int{}, map[int][]int{}, map[int][]int{}, map[int]string{}, map[[2]int]int{}, map[string]int{}}
}

func (t lockTable) read(key string, words []string) bool {
	first := integer(words[0])
	if key == "@named" {
		for _, word := range words[1:] {
			t.named[first] = append(t.named[first], integer(strings.TrimSuffix(word, "/cmdline")))
		}
		return true
	}
	if len(words) < 2 {
		return false
	}
	switch inode := integer(words[1][strings.LastIndex(words[1], ":")+1:]); key {
	case "@blocked":
		t.blocked[inode] = append(t.blocked[inode], first)
	case "@locked":
		t.holders[inode] = append(t.holders[inode], first)
	case "@held":
		t.holders[inode], t.paths[inode] = append(t.holders[inode], first), shown(strings.Join(words[2:], " "))
	case "@known":
		t.paths[first] = cmp.Or(t.paths[first], shown(words[1]))
	case "@pidfile":
		t.pidFiles[shown(words[1])] = first
	default:
		return false
	}
	return true
}

func (a *answer) heldLocks() (locks []verdict.Lock) {
	t, processes := a.locks, a.samples[1].processes
	openers := map[int][]int{}
	for pid, files := range a.files {
		for _, file := range files {
			if inode := t.opened[[2]int{pid, file.FD}]; len(t.holders[inode])+len(t.blocked[inode]) > 0 && strings.HasPrefix(file.Target, "/") {
				if t.paths[inode] = cmp.Or(t.paths[inode], file.Target); t.paths[inode] == file.Target {
					openers[inode] = append(openers[inode], pid)
				}
			}
		}
	}
	inodes := slices.AppendSeq(slices.Collect(maps.Keys(t.holders)), maps.Keys(t.blocked))
	slices.Sort(inodes)
	for _, inode := range slices.Compact(inodes) {
		lock := verdict.Lock{
			Path:    cmp.Or(t.paths[inode], fmt.Sprintf("a file with inode %d", inode)),
			Blocked: t.blocked[inode], Interested: slices.Concat(openers[inode], t.named[inode]),
		}
		if at := slices.IndexFunc(t.holders[inode], func(pid int) bool { return processes[pid].PID != 0 }); at >= 0 {
			lock.Holder = processes[t.holders[inode][at]]
		}
		locks = append(locks, lock)
	}
	for _, path := range slices.Sorted(maps.Keys(t.pidFiles)) {
		if holder := processes[t.pidFiles[path]]; holder.PID != 0 && holder.State != procs.Zombie {
			locks = append(locks, verdict.Lock{Path: path, Holder: holder})
		}
	}
	return locks
}
