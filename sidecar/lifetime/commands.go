package lifetime

import (
	"os"
	"slices"
	"syscall"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
)

// Together these keep the end of a run within two seconds.
const (
	termGrace = 600 * time.Millisecond
	killGrace = 300 * time.Millisecond
)

const (
	// A process stops as soon as it gets a CPU, so only an overloaded machine comes near this.
	stopGrace      = 3 * time.Second
	mostStopRounds = 5
)

// Victim is a worker to end.
type Victim struct {
	PID    int
	Worker *Process // nil if it was already gone
	Alone  bool     // leave its commands be
}

// Outcome is what End found and did.
type Outcome struct {
	Ended       []procs.Status // commands that were in flight, and their descendants
	Survivors   []procs.Status // those that refused the signals, outlasted them or could not be given any
	Connections []procs.Status // persistent connections that were ended, being still busy with those commands
}

// End kills workers and ends the commands that their breadcrumbs in dir name, and clears away what
// the tasks would have. It goes by pid, since a worker's process group also holds what was detached on purpose.
// The controller is the measure of what counts as detached.
func End(dir string, controller procs.Status, victims ...Victim) Outcome {
	k := killList{controller: controller, seen: map[procs.ID]bool{}}
	var workers, parents []*Process
	for _, victim := range victims {
		if victim.Worker == nil || victim.Worker.Over() {
			continue
		}
		workers = append(workers, victim.Worker)
		if !victim.Alone {
			parents = append(parents, victim.Worker)
		}
	}
	// Children without a breadcrumb, made by os.system or only just now, lose their parent next.
	stopAll(parents, time.Now().Add(stopGrace))
	for _, worker := range parents {
		k.addChildren(worker.PID, controller.Session, worker.PID)
	}
	for _, worker := range workers {
		// Not SIGTERM: from 2.19 a worker answers that by signalling its whole group.
		_ = worker.Signal(syscall.SIGKILL)
	}
	awaitAll(workers, killGrace)

	k.fresh = false
	var scratch []string
	cutShort := false
	for _, victim := range victims {
		if !victim.Alone {
			said := breadcrumbs.Read(dir, victim.PID)
			k.addNoted(said.Commands, victim.PID)
			scratch, cutShort = append(scratch, said.Scratch...), true
		}
	}
	outcome := k.finish()
	for _, path := range scratch {
		_ = os.RemoveAll(path) // as a rule the task has removed most of them itself
	}
	if cutShort {
		outcome.Connections = k.endDesertedConnections()
	}
	return outcome
}

// killList gathers the processes to end, parents first.
type killList struct {
	controller procs.Status
	table      procs.Table // read only when needed, since it takes in every process
	fresh      bool
	seen       map[procs.ID]bool
	found      []*Process
	unsure     []procs.Status
}

func (k *killList) addNoted(commands []breadcrumbs.Command, worker int) {
	for _, command := range commands {
		process, err := Open(command.PID)
		if err != nil {
			continue
		}
		if procs.Blind() && !process.Over() { // it may be a stranger by now
			k.unsure = append(k.unsure, procs.Status{ID: process.ID, Name: "a process"})
		}
		// A worker is in the controller's session, or leads its own.
		sessions := []int{k.controller.Session, worker}
		if command.Awaited { // Ansible gives ssh a session of its own when it has a password
			sessions = append(sessions, command.PID)
		}
		if !process.StartedBy(command.By) || !k.add(process, sessions...) {
			process.Close()
		}
	}
}

func (k *killList) refresh() {
	if !k.fresh {
		_ = k.table.Refresh() // without it the noted commands are still ended
		k.fresh = true
	}
}

func (k *killList) addChildren(parent int, sessions ...int) {
	k.refresh()
	for _, child := range k.table.Children(parent) {
		if process, err := Hold(child.ID); err == nil && !k.add(process, sessions...) {
			process.Close()
		}
	}
}

// add takes a process and its descendants, unless it was detached on purpose.
func (k *killList) add(process *Process, sessions ...int) bool {
	status := process.Opened
	underNohup := status.Ignored.Has(syscall.SIGHUP) && !k.controller.Ignored.Has(syscall.SIGHUP)
	if k.seen[status.ID] || status.State == procs.Zombie || underNohup || !slices.Contains(sessions, status.Session) {
		return false
	}
	k.seen[status.ID] = true
	k.found = append(k.found, process)
	k.addDescendants(status)
	return true
}

func (k *killList) addDescendants(parent procs.Status) {
	// The child of an ssh is the proxy of a ControlPersist master, or ends with it.
	if parent.Name != "ssh" {
		k.addChildren(parent.PID, parent.Session)
	}
}

// holdStill stops what was found, and whatever that has started since, so that no child escapes as an orphan.
func (k *killList) holdStill() {
	deadline := time.Now().Add(stopGrace)
	// A process that refuses signals may go on forking for ever.
	for stopped, round := 0, 0; stopped < len(k.found) && round < mostStopRounds; round++ {
		newest := slices.DeleteFunc(slices.Clone(k.found[stopped:]), (*Process).Over)
		stopped, k.fresh = len(k.found), false
		stopAll(newest, deadline)
		for _, process := range newest {
			k.addDescendants(process.Opened)
		}
	}
}

func (k *killList) finish() Outcome {
	outcome := Outcome{Survivors: k.unsure}
	k.holdStill()
	terminated := k.signal(syscall.SIGTERM)
	// Children first: sudo and su stop themselves, or their whole group, on finding their command stopped.
	for _, process := range slices.Backward(k.found) {
		_ = process.Signal(syscall.SIGCONT)
	}
	awaitAll(terminated, termGrace)
	k.holdStill()
	awaitAll(k.signal(syscall.SIGKILL), killGrace)

	for _, process := range k.found {
		outcome.Ended = append(outcome.Ended, process.Opened)
		if !process.Over() {
			outcome.Survivors = append(outcome.Survivors, process.Opened)
		}
		process.Close()
	}
	return outcome
}

// signal returns the processes that did not refuse. Parents come first, so that
// no shell goes on to its next line.
func (k *killList) signal(signal syscall.Signal) (reached []*Process) {
	for _, process := range k.found {
		if process.Signal(signal) == nil {
			reached = append(reached, process)
		}
	}
	return reached
}

func awaitAll(processes []*Process, grace time.Duration) {
	deadline := time.Now().Add(grace)
	for _, process := range processes {
		process.Await(deadline)
	}
}

// stopAll waits until none of them runs, as a fork that is under way goes on after the signal.
func stopAll(processes []*Process, deadline time.Time) {
	reached := slices.DeleteFunc(slices.Clone(processes), func(p *Process) bool { return p.Signal(syscall.SIGSTOP) != nil })
	runs := func(p *Process) bool {
		status, err := p.Status()
		return err == nil && status.State == procs.Running
	}
	for _, process := range reached {
		for runs(process) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}
