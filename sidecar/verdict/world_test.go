package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// actor is a process as it really is, with facts that no snapshot shows.
type actor struct {
	procs.Process
	role    waitgraph.Role
	alarm   bool // one is armed, and will end its wait
	native  bool // that alarm was set behind Python's back
	awaited bool // somebody outside will send the signal that it catches
	hidden  bool // it belongs to another user
	vague   bool // we lack ptrace rights over it
	twitch  bool // it runs between the two snapshots
}

// world is a generated run: a controller, workers, their commands, and orphans.
type world struct {
	actors  []*actor
	guarded bool
}

const controllerPID = 100

func generate(seed uint64) world {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	w := world{guarded: !oneIn(3)}
	workers := 1 + random.IntN(3)
	for i := range 1 + workers + random.IntN(5) {
		a := &actor{}
		a.ID, a.Name, a.State, a.Parent = procs.ID{PID: controllerPID + i, Start: uint64(i)}, "program", procs.Sleeping, 1
		switch {
		case i == 0:
			a.role = waitgraph.Controller
		case i <= workers:
			a.role, a.Parent = waitgraph.Worker, controllerPID
		case !oneIn(4):
			a.Parent = controllerPID + 1 + random.IntN(i-1)
			a.hidden = oneIn(25)
		default:
			a.hidden = oneIn(8)
		}
		if a.Parent != 1 {
			parent := w.actors[a.Parent-controllerPID]
			parent.Children = append(parent.Children, a.PID)
		}
		a.alarm, a.native, a.awaited, a.vague, a.twitch, a.Traced = oneIn(15), oneIn(2), oneIn(40), oneIn(25), oneIn(25), oneIn(40)
		if a.alarm || oneIn(30) {
			a.Caught |= procs.SignalSet(syscall.SIGALRM)
		}
		if a.awaited {
			a.Caught |= procs.SignalSet(syscall.SIGUSR1)
		}
		if oneIn(30) {
			a.Timers = []int{int(syscall.SIGALRM)}
		}
		for fd := range random.IntN(4) {
			a.Holds = append(a.Holds, anyHolding(random, 3+fd))
		}
		w.actors = append(w.actors, a)
	}
	for _, a := range w.actors {
		for len(a.Threads) == 0 || oneIn(4) {
			thread := procs.Thread{TID: a.PID + 1000*len(a.Threads), State: procs.Sleeping, Wait: anyWait(random, a)}
			if oneIn(25) {
				thread.State, thread.Wait = []procs.State{procs.Running, procs.Stopped, procs.Uninterruptible}[random.IntN(3)], procs.Wait{}
			}
			a.Threads = append(a.Threads, thread)
		}
	}
	return w
}

func anyPipe(random *rand.Rand, fd int) procs.File {
	read := random.IntN(2) == 0
	return procs.File{FD: fd, Target: fmt.Sprintf("pipe:[%d]", random.IntN(2)), Read: read, Write: !read}
}

func anyHolding(random *rand.Rand, fd int) procs.File {
	switch random.IntN(6) {
	case 0, 1:
		return procs.File{FD: fd, Target: fmt.Sprintf("/lock%d", random.IntN(2)), Lock: procs.Flock}
	case 2:
		return procs.File{FD: fd, Target: "/dev/pts/0", Master: true, Read: true, Write: true}
	}
	return anyPipe(random, fd)
}

func anyWait(random *rand.Rand, a *actor) procs.Wait {
	wait := procs.Wait{Call: procs.Transfer, Timed: random.IntN(12) == 0}
	switch random.IntN(12) {
	case 0, 1, 2:
		wait.Call = procs.Futex
	case 3, 4:
		wait.Call, wait.Timed = procs.Reap, false
		if len(a.Children) > 0 && random.IntN(2) == 0 {
			wait.Child = a.Children[random.IntN(len(a.Children))]
		}
	case 5, 6:
		wait = procs.Wait{Call: procs.Flock, Files: []procs.File{{FD: 20, Target: fmt.Sprintf("/lock%d", random.IntN(2))}}}
	case 7:
		wait.Files = []procs.File{{FD: 0, Target: "/dev/pts/0", Read: true}}
	case 8:
		wait.Call = []procs.Call{procs.Sleep, procs.Pause, procs.SharedFutex, procs.Accept, procs.OtherCall, procs.RecordLock}[random.IntN(6)]
	default:
		wait.Files = []procs.File{anyPipe(random, 20)}
		switch random.IntN(8) {
		case 0:
			wait.Files = append(wait.Files, anyPipe(random, 21))
		case 1:
			wait.Files = append(wait.Files, procs.File{FD: 21, Target: []string{"socket:[1]", "/named/pipe"}[random.IntN(2)], Read: true})
		}
	}
	return wait
}

// play runs the world as helpfully as it can be run, and returns who ever gets to move. It shares no
// code with the wait graph: each process that moves signals its family and lets go of all that it has.
func (w world) play() map[int]bool {
	moved := map[int]bool{}
	for progress := true; progress; {
		progress = false
		for _, a := range w.actors {
			if !moved[a.PID] && w.canMove(a, moved) {
				moved[a.PID], progress = true, true
			}
		}
	}
	return moved
}

func (w world) canMove(a *actor, moved map[int]bool) bool {
	served := a.role == waitgraph.Controller && w.guarded
	killed := a.role == waitgraph.Bystander && moved[a.Parent]
	signalled := a.role != waitgraph.Controller && slices.ContainsFunc(a.Children, func(pid int) bool { return moved[pid] })
	if served || killed || signalled || a.alarm || a.awaited || a.twitch || a.Traced || len(a.Timers) > 0 {
		return true
	}
	return slices.ContainsFunc(a.Threads, func(t procs.Thread) bool { return w.returns(a, t.Wait, moved) })
}

func (w world) returns(a *actor, wait procs.Wait, moved map[int]bool) bool {
	switch {
	case wait.Timed:
		return true
	case wait.Call == procs.Futex:
		return false
	case wait.Call == procs.Reap:
		return len(a.Children) == 0 || slices.ContainsFunc(a.Children, func(pid int) bool { return moved[pid] && (wait.Child == 0 || wait.Child == pid) })
	case wait.Call == procs.Transfer || wait.Call == procs.Flock:
		return slices.ContainsFunc(wait.Files, func(f procs.File) bool { return w.released(f, moved) })
	}
	return true
}

func (w world) released(wanted procs.File, moved map[int]bool) bool {
	held := false
	for _, a := range w.actors {
		for _, file := range a.Holds {
			if file.Target == wanted.Target && (file.Target[0] == '/' || file.Read != wanted.Read) {
				if moved[a.PID] {
					return true
				}
				held = true
			}
		}
	}
	return !held
}

// observe gives what the collector would see at the nth look.
func (w world) observe(look uint64) *procs.Snapshot {
	snapshot := &procs.Snapshot{Processes: map[int]*procs.Process{}}
	for _, a := range w.actors {
		process := a.Process
		process.Searched, process.Threads = true, slices.Clone(a.Threads)
		for i := range process.Threads {
			thread := &process.Threads[i]
			if a.twitch && i == len(process.Threads)-1 {
				thread.Switches = look
			}
			if a.hidden {
				thread.Wait = procs.Wait{Call: procs.Unseen}
			} else if a.vague {
				thread.Wait.Vague, thread.Wait.Timed, thread.Wait.Child = true, false, 0
			}
		}
		if a.hidden {
			process.Holds, snapshot.Hidden = nil, append(snapshot.Hidden, a.Status)
		}
		snapshot.Processes[a.PID] = &process
	}
	return snapshot
}

func (w world) members() map[int]waitgraph.Member {
	members := map[int]waitgraph.Member{}
	for _, a := range w.actors {
		if a.role != waitgraph.Bystander {
			noted := w.guarded && a.alarm && !a.native
			members[a.PID] = waitgraph.Member{
				Role: a.role, Guarded: w.guarded, AlarmPending: noted, Alarmed: noted, Busy: w.guarded && a.role == waitgraph.Controller,
			}
		}
	}
	return members
}
