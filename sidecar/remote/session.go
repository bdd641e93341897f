package remote

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

var errNoServer = errors.New("it answers, but its ssh server's processes cannot be seen")

// slack allows for the two machines' clocks, and for how coarsely a process's start is known.
func slack(age time.Duration) time.Duration { return 1500*time.Millisecond + age/1000 }

// scene is an answer, ready to be judged for each client that it was fetched for.
type scene struct {
	*answer
	now     *procs.Snapshot
	judge   *verdict.Judge
	started uint64 // when the probe did, on the target's clock
}

func newScene(a *answer, clients []Client) (*scene, error) {
	probe, seen := a.samples[1].processes[a.probe]
	if !seen || a.server == 0 && !clients[0].local() && clients[0].job == "" {
		return nil, errNoServer
	}
	if _, seen := a.samples[1].processes[a.server]; !seen && a.server != 0 {
		a.machine.Partial = true
	}
	before, now := a.snapshot(a.samples[0]), a.snapshot(a.samples[1])
	s := &scene{answer: a, now: now, started: probe.Start}
	for _, snapshot := range []*procs.Snapshot{before, now} {
		delete(snapshot.Processes, a.probe)
		snapshot.Hidden = s.hiddenOrphans(snapshot)
	}
	a.machine.Earlier, a.machine.Later, a.machine.Locks = a.samples[0].usage, a.samples[1].usage, a.heldLocks()
	for _, client := range clients {
		if top, _ := s.commandOf(client); top != nil {
			nameModule(client.module, top.PID, before, now)
		}
	}
	s.judge = verdict.NewJudge(before, now, nil)
	return s, nil
}

// hiddenOrphans may hold a command's output for all that can be seen.
func (s *scene) hiddenOrphans(snapshot *procs.Snapshot) (hidden []procs.Status) {
	server := snapshot.Processes[s.server]
	if server == nil || s.privileged {
		return nil
	}
	for _, pid := range snapshot.PIDs() {
		process := snapshot.Processes[pid]
		leaderless := process.Session != 0 && snapshot.Processes[process.Session] == nil
		if process.Start > server.Start && (process.Parent == 1 || leaderless) {
			for _, below := range snapshot.Tree(pid) {
				// One that came or went during the look shows no descriptors either.
				lasting := s.samples[0].processes[below.PID].ID == below.ID && s.samples[1].processes[below.PID].ID == below.ID
				if lasting && len(below.Holds) == 0 && below.State != procs.Zombie {
					hidden = append(hidden, below.Status)
				}
			}
		}
	}
	return hidden
}

// nameModule marks the topmost Python of a command as its module.
func nameModule(module string, top int, snapshots ...*procs.Snapshot) {
	for _, snapshot := range snapshots {
		tree := snapshot.Tree(top)
		at := slices.IndexFunc(tree, func(p *procs.Process) bool { return procs.IsPython(p.Name) })
		if at >= 0 && module != "" {
			tree[at].Module = module[strings.LastIndex(module, ".")+1:]
		}
	}
}

// since returns the earliest time, on the target's clock, at which the client's command can have started.
func (s *scene) since(client Client) uint64 {
	age := s.began.Sub(client.Started())
	return s.started - min(s.started, uint64((age+slack(age))/tick))
}

// commandOf returns the top process of the client's command, or nil if it has none. Hosts may share a connection:
// sure is false if another session fits as well.
func (s *scene) commandOf(client Client) (top *procs.Process, sure bool) {
	if client.local() {
		return s.now.Processes[client.PID], true
	}
	if client.job != "" {
		return s.jobCommand(), true
	}
	var fitting []*procs.Process
	since := s.since(client)
	for _, pid := range s.now.PIDs() {
		process := s.now.Processes[pid]
		if process.Parent != s.server || process.State == procs.Zombie || s.isProbe(process) {
			continue
		}
		mark := s.sessions[pid]
		if mark != "" && mark == client.mark && process.Start >= since {
			return process, true
		}
		if process.Start >= since && (mark == "" || client.mark == "") {
			fitting = append(fitting, process)
		}
	}
	if len(fitting) == 0 {
		return nil, true
	}
	return slices.MinFunc(fitting, func(a, b *procs.Process) int { return cmp.Compare(a.Start, b.Start) }), len(fitting) == 1
}

func (s *scene) isProbe(top *procs.Process) bool {
	return slices.ContainsFunc(s.now.Tree(top.PID), func(p *procs.Process) bool {
		return slices.ContainsFunc(p.Holds, func(f procs.File) bool { return f.FD == 7 && f.Target == probeMark })
	})
}

func (s *scene) explain(client Client) Observation {
	top, sure := s.commandOf(client)
	if client.job != "" {
		return s.explainJob(top)
	}
	if top == nil && client.local() {
		return Observation{Err: errEnded}
	}
	if top == nil {
		return Observation{CommandFinding: s.judge.Exited(s.server, s.since(client), s.machine)}
	}
	// These two shells replace themselves with Ansible's once their start-up files are done.
	inLogin := !client.local() && client.shell != "" && top.Name != client.shell && slices.Contains([]string{"bash", "zsh"}, top.Name)
	observation := s.observe(top, inLogin)
	if !sure {
		observation.Cause += " (it shares its connection, so this may be another host's command)"
		observation.Leak, observation.processes = nil, nil
	}
	return observation
}

func (s *scene) observe(top *procs.Process, inLogin bool) Observation {
	observation := Observation{CommandFinding: s.judge.Command(top.PID, s.machine, inLogin)}
	for _, process := range s.now.Tree(top.PID) {
		observation.processes = append(observation.processes, fmt.Sprintf("%d:%d", process.PID, process.Start))
	}
	return observation
}
