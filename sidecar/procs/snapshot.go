package procs

import (
	"maps"
	"slices"
	"strings"
)

// Snapshot is some processes at about one moment. It holds no command line and no content.
type Snapshot struct {
	Processes map[int]*Process `json:"processes"`
	// Hidden are processes that may have inherited a descriptor of the run, but keep theirs from us.
	Hidden []Status `json:"hidden,omitempty"`
	// Partial says that the machine may have processes which are not even listed, as under hidepid.
	Partial bool `json:"partial,omitempty"`
}

// Process is one process of a snapshot.
type Process struct {
	Status
	Threads  []Thread `json:"threads,omitempty"`  // the main thread first; none for a zombie
	Children []int    `json:"children,omitempty"` // whether or not they are in the snapshot
	Timers   []int    `json:"timers,omitempty"`   // the signal of each POSIX timer
	// Holds are its descriptors that some thread of the snapshot waits on the other end of.
	Holds []File `json:"holds,omitempty"`
	// Searched says that the whole machine was searched for the holders of what it waits on.
	Searched bool `json:"searched,omitempty"`
	// MayHaveChildren says that Children may lack some.
	MayHaveChildren bool `json:"may_have_children,omitempty"`
	// Module is the Ansible module that it runs, unescaped. Piped says that it is a Python
	// which got its program on standard input, as a pipelined module does.
	Module string `json:"module,omitempty"`
	Piped  bool   `json:"piped,omitempty"`
	ran    int64  // its runTime before the rest was read
}

// Thread is one kernel thread.
type Thread struct {
	TID   int   `json:"tid"`
	State State `json:"state"`
	Wait  Wait  `json:"wait"`
	// Switches is the same in two snapshots only if the thread has not been off a CPU anew.
	Switches uint64 `json:"switches"`
	call     string // the kernel's own words, for a Recheck
}

// Call is a kind of blocking system call.
type Call string

// The calls.
const (
	NoCall      Call = ""             // it is not blocked
	Futex       Call = "futex"        // a lock, queue or event that only its own threads can reach
	SharedFutex Call = "shared-futex" // one in shared memory
	Transfer    Call = "transfer"     // reading or writing Files, or polling them for that
	Accept      Call = "accept"
	Reap        Call = "reap"        // waiting for a child to end
	Flock       Call = "flock"       // on Files[0]
	RecordLock  Call = "record-lock" // fcntl's or lockf's, on Files[0]
	Sleep       Call = "sleep"
	Pause       Call = "pause" // waiting for a signal
	OtherCall   Call = "other"
	Unseen      Call = "unseen" // the system does not tell us
)

// Wait is what a thread is blocked in.
type Wait struct {
	Call  Call `json:"call,omitempty"`
	Timed bool `json:"timed,omitempty"`
	// Files have Read and Write set to what the thread is waiting to do.
	Files []File `json:"files,omitempty"`
	Child int    `json:"child,omitempty"` // for Reap; 0 is any
	// Vague says that the call's arguments could not be read: Timed is unknown, and
	// Files are all the descriptors that would fit.
	Vague bool `json:"vague,omitempty"`
}

// File is a descriptor.
type File struct {
	FD     int    `json:"fd"`
	Target string `json:"target"` // a path, "pipe:[N]", "socket:[N]" and so on
	Read   bool   `json:"read,omitempty"`
	Write  bool   `json:"write,omitempty"`
	Lock   Call   `json:"lock,omitempty"`   // Flock or RecordLock, if one is held through it
	Inode  uint64 `json:"inode,omitempty"`  // where the kernel tells it
	Master bool   `json:"master,omitempty"` // it is the master side of the terminal Target
	Peer   int    `json:"peer,omitempty"`   // the process at the other end of a socket, if FindPeer found it
	End    string `json:"end,omitempty"`    // macOS names a pipe's ends, and not their direction
	// Remote is a socket's other end: an address with its port, or a path. Server names the
	// process there, if that is on this machine. Both are unescaped, and set by Describe.
	Remote string `json:"remote,omitempty"`
	Server string `json:"server,omitempty"`
}

// IsPipe is true of an anonymous pipe only: anyone may still open a named one.
func (f File) IsPipe() bool { return strings.HasPrefix(f.Target, "pipe:") }

// IsSocket reports whether it is a socket of any family.
func (f File) IsSocket() bool { return strings.HasPrefix(f.Target, "socket:") }

// IsTerminal reports whether it is the side of a terminal that programs prompt on.
func (f File) IsTerminal() bool {
	if f.Master {
		return false
	}
	for _, serial := range []string{"/dev/ttyUSB", "/dev/ttyACM"} {
		if strings.HasPrefix(f.Target, serial) {
			return false
		}
	}
	return f.isPseudoTerminal() || strings.HasPrefix(f.Target, "/dev/tty") || f.Target == "/dev/console"
}

func (f File) isPseudoTerminal() bool { return strings.HasPrefix(f.Target, "/dev/pts/") }

// HasHolders reports whether only the holders of some other descriptor can end a wait in call on f.
func (f File) HasHolders(call Call) bool {
	return call == Flock || call == RecordLock || f.IsPipe() || f.isPseudoTerminal() && !f.Master
}

// Answers reports whether the holder of f can end a wait in call on wanted.
func (f File) Answers(call Call, wanted File) bool {
	switch {
	case f.Target != wanted.Target:
		return false
	case call == Flock || call == RecordLock:
		return f.Lock == call && (f.Inode == wanted.Inode || f.Inode == 0 || wanted.Inode == 0)
	case f.End != "":
		return f.End != wanted.End
	case f.IsPipe():
		return wanted.Read && f.Write || wanted.Write && f.Read
	}
	return f.Master && !wanted.Master
}

// Ends reports whether the wait is over soon or ends by itself, whatever any other process does.
func (w Wait) Ends() bool { return w.Call == NoCall || w.Call == Sleep || w.Timed }

// Open reports whether the wait can end whoever holds which descriptor.
func (w Wait) Open() bool {
	switch w.Call {
	case Futex, Reap, Flock:
		return w.Timed
	case Transfer:
		return w.Timed || slices.ContainsFunc(w.Files, func(f File) bool { return !f.HasHolders(Transfer) })
	default:
		return true
	}
}

// Asks reports whether the wait is for input on one socket and nothing else, however long that takes.
func (w Wait) Asks() bool {
	return w.Call == Transfer && !w.Timed && !w.Vague && len(w.Files) == 1 && w.Files[0].IsSocket() && !w.Files[0].Write
}

// PIDs returns the snapshot's pids in order.
func (s *Snapshot) PIDs() []int { return slices.Sorted(maps.Keys(s.Processes)) }

// Tree returns pid and its descendants, as far as they are in the snapshot, parents first.
func (s *Snapshot) Tree(pid int) []*Process {
	var tree []*Process
	seen := map[int]bool{}
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		if process := s.Processes[queue[0]]; process != nil && !seen[process.PID] {
			seen[process.PID] = true
			tree = append(tree, process)
			queue = append(queue, process.Children...)
		}
	}
	return tree
}

// TreePIDs returns the pids of Tree.
func (s *Snapshot) TreePIDs(root int) []int {
	var pids []int
	for _, process := range s.Tree(root) {
		pids = append(pids, process.PID)
	}
	return pids
}

// Thread returns the thread with that id.
func (p *Process) Thread(tid int) (Thread, bool) {
	at := slices.IndexFunc(p.Threads, func(t Thread) bool { return t.TID == tid })
	if at < 0 {
		return Thread{}, false
	}
	return p.Threads[at], true
}
