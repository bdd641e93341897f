package inspect

import (
	"os"
	"slices"
	"syscall"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// inspection is one snapshot in the making, shared by all the tasks that are due.
type inspection struct {
	*procs.Collector
	dir        string
	controller procs.ID
	members    map[int]waitgraph.Member
	alarms     map[int]time.Duration // how long until a member's alarm is past
	said       map[int]breadcrumbs.Breadcrumbs
}

// newInspection returns nil if processes cannot be listed, as when descriptors have run out.
func (in *Inspector) newInspection(table *procs.Table, controller Controller) *inspection {
	table.Expire(tableLife)
	if table.Refresh() != nil {
		return nil
	}
	entry, _ := table.Entry(controller.PID)
	s := &inspection{
		Collector: procs.NewCollector(table), dir: in.dir, controller: entry.ID,
		alarms: map[int]time.Duration{}, said: map[int]breadcrumbs.Breadcrumbs{},
		members: map[int]waitgraph.Member{
			os.Getpid(): {Role: waitgraph.Sidecar},
			controller.PID: {
				Role: waitgraph.Controller, Guarded: true, Aside: controller.OwnThreads, Busy: !controller.Exiting,
				OwnSignals: procs.SignalSet(syscall.SIGUSR2), // how the shim carries out Unblock
			},
		},
	}
	for key := range *in.lastLooks.Load() {
		s.members[key.pid] = waitgraph.Member{Role: waitgraph.Worker}
	}
	return s
}

// examine rules on each watch, going no further than it takes to clear it: first its own
// processes' threads, then their descriptors, and last the whole machine's.
func (s *inspection) examine(watches []*watch) {
	for _, w := range watches {
		s.members[w.PID] = waitgraph.Member{Role: waitgraph.Worker}
		s.AddTree(w.PID)
	}
	watches = s.narrow(watches)
	if len(watches) == 0 {
		return
	}
	for _, w := range watches {
		pids := s.TreePIDs(w.PID)
		for _, holder := range w.holders {
			pids = append(pids, s.AddHolder(holder, s.controller)...)
		}
		s.Search(pids)
		s.Describe(pids)
	}
	judge := s.judge(nil)
	var wide []int
	for _, w := range watches {
		if v := judge.Now.Vertices[w.PID]; v != nil && (v.Stuck || w.expiring() || s.lacksHolder(judge.Now, v)) {
			wide = append(wide, s.TreePIDs(w.PID)...)
		}
	}
	if len(wide) > 0 {
		s.SearchMachine(wide, s.controller)
		judge = s.judge(nil)
	}
	judges := map[*procs.Snapshot]*verdict.Judge{nil: judge}
	for _, w := range watches {
		if judges[w.stuckIn] == nil {
			judges[w.stuckIn] = s.judge(w.stuckIn)
		}
		s.rule(w, judges[w.stuckIn])
	}
}

// narrow clears the watches that are plainly alive and owe no description, and returns the rest.
func (s *inspection) narrow(watches []*watch) []*watch {
	graph := waitgraph.Build(&s.Snapshot, s.members)
	return slices.DeleteFunc(slices.Clone(watches), func(w *watch) bool {
		worker := graph.Vertices[w.PID]
		if worker == nil || w.process.PID != 0 && w.process != worker.ID {
			w.finding, w.action, w.leak = verdict.Gone(w.PID), None, nil
			w.rest(nil, nil)
			return true
		}
		w.process, w.mayAwaitSignal = worker.ID, worker.MayAwaitSignal()
		w.asking = w.Watched && slices.ContainsFunc(worker.Leads, func(t procs.Thread) bool { return t.Wait.Asks() })
		if w.asked || w.noticeDue() || w.leak != nil || s.suspicious(graph, w.PID) {
			return false
		}
		w.action, w.stuckIn, w.holders = None, nil, nil
		w.rest(s.signsOfLife(w.PID), procs.HaveNotRun(s.Tree(w.PID)...))
		return true
	})
}

func (s *inspection) suspicious(graph *waitgraph.Graph, worker int) bool {
	return len(s.signsOfLife(worker)) == 0 || slices.ContainsFunc(s.Tree(worker), func(p *procs.Process) bool {
		return graph.Vertices[p.PID] != nil && verdict.MayReadLeak(graph, graph.Vertices[p.PID])
	})
}

// lacksHolder reports whether some wait of the task, that may matter, leads to nobody yet.
func (s *inspection) lacksHolder(graph *waitgraph.Graph, worker *waitgraph.Vertex) bool {
	suspicious := s.suspicious(graph, worker.PID)
	return slices.ContainsFunc(s.Tree(worker.PID), func(p *procs.Process) bool {
		v := graph.Vertices[p.PID]
		if v == nil || len(v.Leads) == 0 {
			return false
		}
		wait := v.Leads[0].Wait
		return (suspicious || wait.Call == procs.Flock || wait.Call == procs.RecordLock) && slices.ContainsFunc(wait.Files, func(f procs.File) bool {
			return f.HasHolders(wait.Call) && !slices.ContainsFunc(v.Links, func(l waitgraph.Link) bool { return l.File == f })
		})
	})
}

func (s *inspection) rule(w *watch, judge *verdict.Judge) {
	v := judge.Now.Vertices[w.PID]
	finding := judge.Worker(w.PID)
	if w.Answered {
		finding = judge.AnsweredWorker(w.PID)
	}
	w.stuckIn, w.holders = nil, nil
	for _, link := range judge.Now.Outward(v) {
		if !link.Minor && !slices.Contains(w.holders, link.To.PID) {
			w.holders = append(w.holders, link.To.PID)
		}
	}
	if rechecks := s.signsOfLife(w.PID); len(rechecks) > 0 {
		w.rest(rechecks, procs.HaveNotRun(s.Tree(w.PID)...))
	} else {
		w.rest(signsOfChange(v), nil)
	}
	if len(w.holders) > 0 || v.AlarmPending {
		w.lookWithin(s.alarms[w.PID])
	}
	if finding.Stuck {
		w.stuckIn = &s.Snapshot
		w.lookWithin(0)
	}
	w.decide(finding)
}

// judgeController leaves out the workers and the sidecar, unless they hold what the controller waits on.
func (s *inspection) judgeController(before *procs.Snapshot, exiting bool) *verdict.Judge {
	if controller := s.Add(s.controller.PID); controller != nil {
		for _, child := range controller.Children {
			if s.members[child].Role == waitgraph.Bystander {
				s.AddTree(child)
			}
		}
	}
	pids := s.PIDs()
	s.Search(pids)
	s.Describe(pids)
	judge := s.judge(before)
	v := judge.Now.Vertices[s.controller.PID]
	heldUp := func(t procs.Thread) bool {
		return !t.Wait.Open() && t.Wait.Call != procs.Futex || slices.ContainsFunc(t.Wait.Files, func(f procs.File) bool { return f.IsPipe() && f.Write })
	}
	onFiles := func(v *waitgraph.Vertex) bool {
		return slices.ContainsFunc(v.Counted(), func(t procs.Thread) bool { return len(t.Wait.Files) > 0 })
	}
	if v != nil && (slices.ContainsFunc(v.Counted(), heldUp) || exiting && v.Stuck && slices.ContainsFunc(v.Helpers(), onFiles)) {
		s.SearchMachine(pids, s.controller)
		for pid, member := range s.members {
			if worker := s.Processes[pid]; worker != nil && member.Role == waitgraph.Worker {
				s.FindPeer(worker, s.controller.PID)
			}
		}
		judge = s.judge(before)
	}
	return judge
}
