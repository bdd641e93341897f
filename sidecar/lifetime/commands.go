package lifetime

import (
	"os"
	"slices"
	"syscall"
	"time"

	"forkguard/sidecar/notes"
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

// Job is a worker to end.
type Job struct {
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

// End kills workers and ends the commands that their notes in dir name, and clears away what
// the tasks would have. It goes by pid, since a worker's process group also holds what was detached on purpose.
// The controller is the measure of what counts as detached.
func End(dir string, controller procs.Status, jobs ...Job) Outcome {
	h := hunt{controller: controller, seen: map[procs.ID]bool{}}
	var workers, parents []*Process
	for _, job := range jobs {
		if job.Worker == nil || job.Worker.Over() {
			continue
		}
		workers = append(workers, job.Worker)
		if !job.Alone {
			parents = append(parents, job.Worker)
		}
	}
	// Children without a note, made by os.system or only just now, lose their parent next.
	stopAll(parents, time.Now().Add(stopGrace))
	for _, worker := range parents {
		h.addChildren(worker.PID, controller.Session, worker.PID)
	}
	for _, worker := range workers {
		// Not SIGTERM: from 2.19 a worker answers that by signalling its whole group.
		_ = worker.Signal(syscall.SIGKILL)
	}
	awaitAll(workers, killGrace)

	h.fresh = false
	var scratch []string
	cutShort := false
	for _, job := range jobs {
		if !job.Alone {
			said := notes.Read(dir, job.PID)
			h.addNoted(said.Commands, job.PID)
			scratch, cutShort = append(scratch, said.Scratch...), true
		}
	}
	outcome := h.finish()
	for _, path := range scratch {
		_ = os.RemoveAll(path) // as a rule the task has removed most of them itself
	}
	if cutShort {
		outcome.Connections = h.endDesertedConnections()
	}
	return outcome
}

// hunt gathers the processes to end, parents first.
type hunt struct {
	controller procs.Status
	table      procs.Table // read only when needed, since it takes in every process
	fresh      bool
	seen       map[procs.ID]bool
	found      []*Process
	unsure     []procs.Status
}

func (h *hunt) addNoted(commands []notes.Command, worker int) {
	for _, command := range commands {
		process, err := Open(command.PID)
		if err != nil {
			continue
		}
		if Blind() && !process.Over() { // it may be a stranger by now
			h.unsure = append(h.unsure, procs.Status{ID: process.ID, Name: "a process"})
		}
		// A worker is in the controller's session, or leads its own.
		sessions := []int{h.controller.Session, worker}
		if command.Awaited { // Ansible gives ssh a session of its own when it has a password
			sessions = append(sessions, command.PID)
		}
		if !process.StartedBy(command.By) || !h.add(process, sessions...) {
			process.Close()
		}
	}
}

func (h *hunt) refresh() {
	if !h.fresh {
		_ = h.table.Refresh() // without it the noted commands are still ended
		h.fresh = true
	}
}

func (h *hunt) addChildren(parent int, sessions ...int) {
	h.refresh()
	for _, child := range h.table.Children(parent) {
		if process, err := Hold(child.ID); err == nil && !h.add(process, sessions...) {
			process.Close()
		}
	}
}

// add takes a process and its descendants, unless it was detached on purpose.
func (h *hunt) add(process *Process, sessions ...int) bool {
	status := process.Opened
	underNohup := status.Ignored.Has(syscall.SIGHUP) && !h.controller.Ignored.Has(syscall.SIGHUP)
	if h.seen[status.ID] || status.State == procs.Zombie || underNohup || !slices.Contains(sessions, status.Session) {
		return false
	}
	h.seen[status.ID] = true
	h.found = append(h.found, process)
	h.addDescendants(status)
	return true
}

func (h *hunt) addDescendants(parent procs.Status) {
	// The child of an ssh is the proxy of a ControlPersist master, or ends with it.
	if parent.Name != "ssh" {
		h.addChildren(parent.PID, parent.Session)
	}
}

// holdStill stops what was found, and whatever that has started since, so that no child escapes as an orphan.
func (h *hunt) holdStill() {
	deadline := time.Now().Add(stopGrace)
	// A process that refuses signals may go on forking for ever.
	for stopped, round := 0, 0; stopped < len(h.found) && round < mostStopRounds; round++ {
		newest := slices.DeleteFunc(slices.Clone(h.found[stopped:]), (*Process).Over)
		stopped, h.fresh = len(h.found), false
		stopAll(newest, deadline)
		for _, process := range newest {
			h.addDescendants(process.Opened)
		}
	}
}

func (h *hunt) finish() Outcome {
	outcome := Outcome{Survivors: h.unsure}
	h.holdStill()
	terminated := h.signal(syscall.SIGTERM)
	// Children first: sudo and su stop themselves, or their whole group, on finding their command stopped.
	for _, process := range slices.Backward(h.found) {
		_ = process.Signal(syscall.SIGCONT)
	}
	awaitAll(terminated, termGrace)
	h.holdStill()
	awaitAll(h.signal(syscall.SIGKILL), killGrace)

	for _, process := range h.found {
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
func (h *hunt) signal(signal syscall.Signal) (reached []*Process) {
	for _, process := range h.found {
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
