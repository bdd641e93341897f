// Package verdict holds the rules that turn wait graphs into findings. They are pure
// functions of their snapshots, and serve the sidecar and diagnose alike.
package verdict

import (
	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// Kind is the public name of a finding.
type Kind string

// The kinds. In a guarded run the supervisor finds the last two from events.
const (
	Deadlock        Kind = "deadlock"
	LeakedLock      Kind = "leaked-lock"
	LeakedPipe      Kind = "leaked-pipe"
	ExitBlocked     Kind = "exit-blocked"
	Prompt          Kind = "prompt"
	CallbackBlocked Kind = "callback-blocked"
	OutputBlocked   Kind = "output-blocked"
	Waiting         Kind = "waiting"
	WorkerStopped   Kind = "worker-stopped"
	ResultLost      Kind = "result-lost"
)

// Certainty says whether the wait can still end by itself.
type Certainty string

// The certainties.
const (
	Proven    Certainty = "proven"
	Suspected Certainty = "suspected"
)

// Finding explains one process's wait. Its texts name programs, pids and files, never
// arguments or output, and hold no control characters but the newlines of Stacks.
type Finding struct {
	Kind      Kind      `json:"kind"`
	Certainty Certainty `json:"certainty"`
	PID       int       `json:"pid"`
	Host      string    `json:"host,omitempty"`
	// Cause follows "KIND: " to make a sentence, and has no full stop.
	Cause string `json:"cause"`
	// WaitsOn is a few words with no pid, the same for all hosts in the same state: "sleep, which sleeps".
	WaitsOn string `json:"waits_on"`
	// Peer is the other end of the socket at which the chain of waits ends.
	Peer string `json:"peer,omitempty"`
	// Module is the one whose command the task waits for, on whichever machine.
	Module string `json:"module,omitempty"`
	// Progress is the task's position in its loop and its `until`: "item 3 of 7, attempt 2 of 31".
	Progress string `json:"progress,omitempty"`
	// AsyncJob is the id of the job that the task polls. It is an argument, and so never shown.
	AsyncJob string            `json:"-"`
	Waits    []string          `json:"waits,omitempty"` // the chain of waits, from PID on
	Evidence []string          `json:"evidence,omitempty"`
	Stacks   string            `json:"stacks,omitempty"`
	Plugin   string            `json:"plugin,omitempty"` // the file of the plugin at fault
	Remedy   string            `json:"remedy,omitempty"` // whole sentences
	Graph    waitgraph.Diagram `json:"graph,omitzero"`
	// Culprits are the processes whose end would let the run go on.
	Culprits []int `json:"culprits,omitempty"`

	// The rest is what a caller needs in order to act, and is never shown.

	// Stuck says that the later snapshot alone shows no way on, and that nothing seen casts doubt on that.
	Stuck bool `json:"-"`
	// Spared says that ending another worker will free this one.
	Spared bool `json:"-"`
	// Running says that the worker, or something that it waits for, was not blocked.
	Running bool  `json:"-"`
	Leak    *Leak `json:"-"` // set for a pipe that an orphan holds
	// Holders are the workers that keep open a pipe which the controller waits on.
	Holders []int `json:"-"`
	// InheritedEnds are the write ends that forks merely inherited, and whose closing would end the wait.
	InheritedEnds []PipeEnd `json:"-"`
	// BlockedModule is the pid of a module on this machine whose stacks are worth reading, or 0.
	BlockedModule int `json:"-"`
	// Question says that the controller has asked one of Ansible's own.
	Question bool `json:"-"`
	// ofController says whose stacks WithStacks will be given.
	ofController, guarded bool
	// elsewhere says that the wait is for another process.
	elsewhere  bool
	lastModule string
}

// PipeEnd is a process's descriptor.
type PipeEnd struct {
	Holder procs.ID
	FD     int
}

// OwnWait reports whether a controller is held up by something else than its tasks, which have findings of their own.
func (f Finding) OwnWait() bool {
	return f.Question || f.Kind != Prompt && (f.Kind != Waiting || f.Plugin != "")
}
