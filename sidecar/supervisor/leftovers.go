package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
)

// lastVictims lists what the end of the run must end, and those among them that are
// leaving by themselves.
func (s *Supervisor) lastVictims(why ending) (victims []lifetime.Victim, departing []*lifetime.Process) {
	known := map[int]bool{s.controller.PID: true}
	for _, w := range s.workers {
		if known[w.pid] = w.process != nil; !known[w.pid] && w.task == nil {
			continue
		}
		finished := w.task == nil && w.phase == leaving || w.task != nil && w.task.answered() && w.watched
		// Without a goodbye, one that seems idle may have begun a task that we have not heard of.
		victims = append(victims, lifetime.Victim{PID: w.pid, Worker: w.process, Alone: finished || w.task == nil && why == goodbye})
		if finished && w.process != nil {
			departing = append(departing, w.process)
		}
	}
	return slices.Concat(victims, s.unheardOf(known), s.stoppedAtBirth()), departing
}

// unheardOf finds, by their breadcrumbs, the workers whose news died with the controller.
func (s *Supervisor) unheardOf(known map[int]bool) (victims []lifetime.Victim) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		name, isBreadcrumbs := strings.CutSuffix(entry.Name(), ".breadcrumbs")
		pid, err := strconv.Atoi(name)
		if !isBreadcrumbs || err != nil || known[pid] {
			continue
		}
		victim := lifetime.Victim{PID: pid}
		if process, err := lifetime.Open(pid); err == nil {
			if info, err := entry.Info(); err == nil && isWorker(process, info.ModTime()) {
				victim.Worker = process
			}
		}
		victims = append(victims, victim)
	}
	return victims
}

// stoppedAtBirth finds the forks of an earlier template that never got as far as
// their breadcrumbs. Any that is not stopped ends by itself, on finding no controller.
func (s *Supervisor) stoppedAtBirth() (victims []lifetime.Victim) {
	if s.hello.GetReplaces() == "" || s.template == nil {
		return nil
	}
	table, _ := procs.ReadTable()
	for _, entry := range table.All() {
		// The command names the run's directory. A loader may come before it.
		if arguments := procs.Arguments(entry.PID); !slices.Equal(arguments[max(len(arguments)-len(s.template.Command), 0):], s.template.Command) {
			continue
		}
		if process, err := lifetime.Hold(entry.ID); err == nil && process.Opened.State == procs.Stopped {
			victims = append(victims, lifetime.Victim{PID: entry.PID, Worker: process, Alone: true})
		}
	}
	return victims
}
