package remote

import (
	"cmp"
	"regexp"
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// jobID matches a job on a target. One on this machine is noted with its folder.
var jobID = regexp.MustCompile(`^j?\d{6,}\.\d+$`)

// followJob returns the client for a task that polls an async job. Its connection is known only once one of
// the polls, which are brief, has been caught: until then it asks for another try at the next step.
func (t *watch) followJob(job string, current Client, found bool, masters masters) (Client, bool) {
	if found && current.ID == t.poller.ID { // the poll itself is what hangs
		return current, true
	}
	if found && current.Socket == "" && !current.local() {
		current.Socket = masters.socketOf(current)
	}
	if found && current.posix && current.Socket != "" {
		current.sudoUser = cmp.Or(current.sudoUser, t.poller.sudoUser)
		t.poller = current
	}
	worker, err := procs.Identify(t.Worker)
	if t.poller.PID == 0 || err != nil {
		if t.misses++; t.misses < mostMisses {
			t.next = t.Age
		}
		return Client{}, false
	}
	return Client{ID: worker, Host: t.poller.Host, Socket: t.poller.Socket, job: job, posix: true, sudoUser: t.poller.sudoUser, module: t.Action}, true
}

// mostMisses gives up on catching a poll, as there is none by ssh under another connection plugin.
const mostMisses = 240

// jobCommand returns what the job's wrappers run. A wrapper alone is only the job's timer, which lingers.
func (s *scene) jobCommand() *procs.Process {
	for _, pid := range s.now.PIDs() {
		process := s.now.Processes[pid]
		if process.State != procs.Zombie && slices.Contains(s.wrappers, process.Parent) && process.Parent != 0 && !slices.Contains(s.wrappers, pid) {
			return process
		}
	}
	return nil
}

func (s *scene) explainJob(top *procs.Process) Observation {
	wrappers := slices.DeleteFunc(slices.Clone(s.wrappers), func(pid int) bool { return s.now.Processes[pid] == nil })
	switch {
	case top != nil:
		observation := s.observe(top, false)
		observation.Cause, observation.Leak = "in the async job, "+observation.Cause, nil
		return observation
	case len(wrappers) < 2 && s.unfinished && !s.machine.Partial:
		return Observation{CommandFinding: verdict.LostJob()}
	}
	return Observation{Err: errEnded}
}
