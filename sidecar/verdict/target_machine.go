package verdict

import (
	"forkguard/sidecar/procs"
)

// Machine is what a look shows of a command's machine beyond its processes. Its texts are printable.
type Machine struct {
	// Partial says that some processes may be missing from the snapshots.
	Partial   bool
	Earlier   map[int]Usage // by pid, at the first snapshot
	Later     map[int]Usage
	Locks     []Lock
	Peers     map[string]Peer         // by a socket's File.Target
	Terminals map[string]TerminalMode // by path
	Mounts    map[int][]Mount         // by the id of a stalled thread
	Strangers map[int]bool            // the processes that descend from another ssh connection
	OnServer  map[int]bool            // the threads that wait for a file server
}

// NewMachine returns one that is ready to be filled in.
func NewMachine() Machine {
	return Machine{
		Peers: map[string]Peer{}, Terminals: map[string]TerminalMode{}, Mounts: map[int][]Mount{},
		Strangers: map[int]bool{}, OnServer: map[int]bool{},
	}
}

// Usage is a process's counters, in bytes, and its place on its terminal.
type Usage struct {
	Read, Disk uint64
	Background bool
}

// Lock is a file lock that is held, or a package manager's pid file.
type Lock struct {
	Path       string
	Holder     procs.Status // zero if it cannot be seen
	Blocked    []int        // the processes that the kernel has queued for it
	Interested []int        // those that have the file open, or name it in their arguments
}

// Peer is the other end of a socket.
type Peer struct {
	Name                           string // an address or a path
	Server                         string // the title of the process at a unix socket's other end
	PID                            int
	Network, Connecting, Listening bool
}

// TerminalMode is how a program has set a terminal.
type TerminalMode struct {
	Silent bool // it does not echo
	Raw    bool // it gives keys one by one
}

// Mount is one that a stalled thread's call names, or else any that a server stands behind.
type Mount struct {
	Point, Type string
	Named       bool
}
