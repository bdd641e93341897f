package supervisor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

const (
	kindControllerDied = "controller-died"
	tasksNamed         = 3
)

// reportDeath gives the log a last line, where the controller ended without a goodbye and the log would just stop.
func (s *Supervisor) reportDeath() {
	status := s.controller.ExitStatus()
	var inFlight []*task
	for _, id := range slices.Sorted(maps.Keys(s.tasks)) {
		if t := s.tasks[id]; !t.answered() && t.pid != 0 {
			inFlight = append(inFlight, t)
		}
	}
	if status != nil && !status.Signaled() && len(inFlight) == 0 {
		return // a plugin's or wrapper's os._exit, which lost nothing
	}
	ending := howItEnded(status)
	if status == nil {
		ending = "was killed, or exited abruptly,"
	}
	cause := fmt.Sprintf("the controller (pid %d) %s %s", s.controller.PID, ending, s.progress(inFlight))
	remedy := ""
	switch killed := status == nil || status.Signal() == syscall.SIGKILL; {
	case killed && s.oom.Poll(time.Now()):
		remedy = "Its cgroup recorded an out-of-memory kill at that moment: lower forks or add memory."
	case killed:
		remedy = "Look for a job's time limit, or for an out-of-memory kill in dmesg."
	}
	if len(inFlight) > 0 {
		remedy += " Those tasks may be half done, and a remote command may still be running."
	}
	remedy = strings.TrimSpace(remedy)
	s.notices.Say(kindControllerDied, theController, strings.TrimSpace(cause+". "+remedy))
	s.record.Add(incident(false, &plugin.Verdict{
		Kind: kindControllerDied, Certainty: string(verdict.Proven), Pid: int32(s.controller.PID),
		Msg: kindControllerDied + ": " + cause + ".", Remedy: remedy, Stack: breadcrumbs.Read(s.dir, s.controller.PID).Crash(),
	}, waitgraph.Diagram{}))
}

// progress says how far the run had come.
func (s *Supervisor) progress(inFlight []*task) string {
	switch {
	case s.latestTask == "" && s.continues != "":
		return "just after its sidecar was replaced"
	case s.latestTask == "":
		return "before its first task"
	case len(inFlight) == 0:
		return fmt.Sprintf(`with no task in flight; the last was "%s"`, procs.Printable(s.latestTask))
	}
	var names []string
	hosts := map[string][]string{}
	for _, t := range inFlight {
		name := procs.Printable(t.GetName())
		if hosts[name] == nil {
			names = append(names, name)
		}
		hosts[name] = append(hosts[name], procs.Printable(t.GetHost()))
	}
	for i, name := range names {
		names[i] = fmt.Sprintf(`"%s" on %s`, name, firstFew(hosts[name], hostsNamed, ", "))
	}
	return "while running " + firstFew(names, tasksNamed, "; ")
}

func firstFew(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}
