package remote

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"forkguard/sidecar/procs"
)

// clockSlack allows for the time that the probe's first look took to come back.
const clockSlack = 2 * time.Second

// snapshot gives a look the form that the rules take, without the probe's own processes.
func (l *look) snapshot(probe int) *procs.Snapshot {
	snapshot := &procs.Snapshot{Processes: maps.Clone(l.processes)}
	for _, pid := range snapshot.PIDs() {
		process := l.processes[pid]
		if parent := l.processes[process.Parent]; parent != nil && pid != probe {
			parent.Children = append(parent.Children, pid)
		}
		// The probe reads main threads only and no call's arguments, so any wait may yet end by itself.
		thread := procs.Thread{TID: pid, State: process.State}
		if process.State == procs.Sleeping {
			thread.Wait = procs.Infer(l.channels[pid], "", func() []procs.File { return l.files[pid] })
			thread.Wait.Timed = true
		}
		process.Threads, process.Holds = []procs.Thread{thread}, slices.Clone(l.files[pid])
	}
	l.addLocks()
	for _, pid := range snapshot.TreePIDs(probe) {
		delete(snapshot.Processes, pid)
	}
	return snapshot
}

// addLocks goes by /proc/locks, which any user may read, and which is right about who waits.
func (l *look) addLocks() {
	for _, waiter := range l.locks {
		process := l.processes[waiter.pid]
		if !waiter.waiting || process == nil {
			continue
		}
		file := procs.File{Target: fmt.Sprintf("inode %d", waiter.inode), Lock: procs.RecordLock}
		for _, open := range l.files[waiter.pid] {
			if l.inodes[[2]int{waiter.pid, open.FD}] == waiter.inode {
				file.Target = open.Target
			}
		}
		process.Threads[0].Wait = procs.Wait{Call: procs.RecordLock, Files: []procs.File{file}}
		for _, held := range l.locks {
			if holder := l.processes[held.pid]; held.id == waiter.id && !held.waiting && holder != nil {
				holder.Holds = append(holder.Holds, file)
			}
		}
	}
}

// session returns the server's process for the connection, and its child that the probe came by.
func (l *look) session(probe int) (server *procs.Process, own int) {
	for range len(l.processes) {
		process := l.processes[probe]
		if process == nil {
			break
		}
		if server = l.processes[process.Parent]; server != nil && (strings.HasPrefix(server.Name, "sshd") || server.Name == "dropbear") {
			return server, probe
		}
		probe = process.Parent
	}
	return nil, 0
}

// commands returns the connection's other sessions that a client of that age can have
// started, the nearest in age first. Hosts may share one connection.
func (l *look) commands(server *procs.Process, age time.Duration) []*procs.Process {
	older := func(p *procs.Process) time.Duration { return l.uptime - time.Duration(p.Start)*tick - age }
	var found []*procs.Process
	for _, pid := range server.Children {
		if child := l.processes[pid]; child.State != procs.Zombie && older(child) < clockSlack {
			found = append(found, child)
		}
	}
	slices.SortStableFunc(found, func(a, b *procs.Process) int { return int(older(a).Abs() - older(b).Abs()) })
	return found
}
