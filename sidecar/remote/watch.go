package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	lookLimit = 15 * time.Second
	// Looks come when the task's age has doubled, within these bounds.
	shortestPause = 3 * time.Second
	longestPause  = 5 * time.Minute
	// After so many looks that did not end by themselves, a task gets no more.
	mostUnfinished = 2
	// checkPause is how often it is checked, here, that the command which was seen still runs.
	checkPause = 2 * time.Second
	// An operator who is watching has commands of watchedAge looked at every watchedPause.
	watchedAge   = 5 * time.Second
	watchedPause = 15 * time.Second
)

// Task is a task in flight that has a worker and no result. Its times stop with the run.
type Task struct {
	ID          uint32
	Worker      int
	Action      string
	Age         time.Duration
	NoticeAfter time.Duration // 0 means never
	LeakGrace   time.Duration // 0 means never
	Spare       bool          // its host must be sent nothing
}

// State is what is known of a task's command.
type State struct {
	Observation
	Pending bool // a look is under way, and there is no observation yet
	Leaked  bool // only orphans hold its output, and they have been idle for the task's grace
}

// Watcher decides when each task's command is looked at, and remembers what was seen.
// Its methods may be called from several goroutines.
type Watcher struct {
	Dir string // holds the workers' breadcrumbs

	mu      sync.Mutex
	table   procs.Table
	watches map[uint32]*watch
}

type watch struct {
	Task
	State
	next, looked, checked time.Duration // ages of the task
	noticed               bool          // it has been looked at since its notice was due
	done                  chan struct{} // set while a look is under way
	leak                  *idleLeak
	misses                int    // tries at catching that
	poller                Client // the ssh by which it last polled an async job
	unfinished            int    // looks that may have left a shell behind
}

// idleLeak is a leak as it was when it was last seen to move.
type idleLeak struct {
	client procs.ID
	since  time.Duration
	read   uint64
	cpu    map[procs.ID]time.Duration
}

// Step starts the looks that are due, without waiting for them, and returns the state of each task that has one.
func (w *Watcher) Step(tasks []Task) map[uint32]State {
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := make(map[uint32]*watch, len(tasks))
	var due []*watch
	for _, task := range tasks {
		t := w.follow(task)
		if kept[task.ID] = t; t.due() {
			due = append(due, t)
		}
	}
	w.watches = kept
	w.start(due, lookLimit)
	return w.states(tasks)
}

// Glance is for an operator who is watching. It waits, until ctx ends, for commands that have not been seen yet.
func (w *Watcher) Glance(ctx context.Context, tasks []Task) map[uint32]State {
	return w.await(ctx, tasks, lookLimit, func(t *watch) (look, wait bool) {
		look = t.Age >= watchedAge && (t.looked == 0 || t.Age-t.looked >= watchedPause)
		return look, t.client.PID == 0
	})
}

// Inspect looks now at tasks that are about to be failed, for at most limit each.
func (w *Watcher) Inspect(ctx context.Context, tasks []Task, limit time.Duration) map[uint32]State {
	return w.await(ctx, tasks, limit, func(t *watch) (look, wait bool) {
		return true, t.done == nil || !t.Unanswered()
	})
}

func (w *Watcher) await(ctx context.Context, tasks []Task, limit time.Duration, wants func(*watch) (look, wait bool)) map[uint32]State {
	w.mu.Lock()
	var due, awaited []*watch
	for _, task := range tasks {
		t := w.follow(task)
		look, wait := wants(t)
		if look && t.done == nil {
			due = append(due, t)
		}
		if wait {
			awaited = append(awaited, t)
		}
	}
	w.start(due, limit)
	var looks []chan struct{}
	for _, t := range awaited {
		if t.done != nil {
			looks = append(looks, t.done)
		}
	}
	w.mu.Unlock()
	for _, done := range looks {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.states(tasks)
}

func (w *Watcher) states(tasks []Task) map[uint32]State {
	states := map[uint32]State{}
	for _, task := range tasks {
		if t := w.watches[task.ID]; t != nil && (t.Pending || t.client.PID != 0) {
			states[task.ID] = t.State
		}
	}
	return states
}

func (w *Watcher) follow(task Task) *watch {
	if w.watches == nil {
		w.watches = map[uint32]*watch{}
	}
	t := w.watches[task.ID]
	if t == nil {
		t = &watch{Task: task}
		t.next, w.watches[task.ID] = t.slow(), t
	}
	t.Age = max(t.Age, task.Age)
	if t.client.PID != 0 && t.Age-t.checked >= checkPause {
		if t.checked = t.Age; !t.client.Alive() {
			t.State, t.leak, t.next = State{}, nil, min(t.next, t.Age+t.slow())
		}
	}
	return t
}

// slow is the age from which a notice or a grace needs a look, or 0 if none does.
func (t Task) slow() time.Duration {
	if t.NoticeAfter == 0 || t.LeakGrace == 0 {
		return max(t.NoticeAfter, t.LeakGrace)
	}
	return min(t.NoticeAfter, t.LeakGrace)
}

func (t *watch) noticeDue() bool { return t.NoticeAfter > 0 && t.Age >= t.NoticeAfter }

func (t *watch) due() bool {
	return t.done == nil && !t.Leaked && t.slow() > 0 && (t.Age >= t.next || t.noticeDue() && !t.noticed)
}

// start needs the lock. A local command is looked at only for a notice or on request: its leaks are found otherwise.
func (w *Watcher) start(due []*watch, limit time.Duration) {
	if len(due) == 0 {
		return
	}
	w.table.Expire(time.Minute)
	err := w.table.Refresh()
	var requests []Request
	for _, t := range due {
		forGrace := t.due() && !t.noticeDue()
		t.looked, t.noticed, t.next = t.Age, t.noticeDue(), t.Age+min(max(t.Age, shortestPause), longestPause)
		client, found := findClient(t.Worker, w.table.Children)
		if job := breadcrumbs.Read(w.Dir, t.Worker).Job; jobID.MatchString(job) && !t.Spare {
			client, found = t.followJob(job, client, found, findMasters(&w.table))
		}
		if err != nil || !found || client.local() && (t.Spare || forGrace) {
			continue
		}
		if t.unfinished >= mostUnfinished {
			continue
		}
		if client.piped && client.module == "" {
			client.module = t.Action
		}
		// Ansible makes a folder by a shell command before any transfer, and a host with another shell is spared.
		client.posix = client.posix || client.transfer
		t.done, t.State = make(chan struct{}), State{Pending: true, Observation: t.Observation}
		if t.client.ID != client.ID {
			t.Observation = Observation{}
		}
		requests = append(requests, Request{client, t.Spare, func(observation Observation, final bool) { w.take(t, observation, final) }})
	}
	if len(requests) > 0 {
		go serve(context.Background(), findMasters(&w.table), requests, limit)
	}
}

func (w *Watcher) take(t *watch, observation Observation, final bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.State = State{Observation: observation}
	if final {
		close(t.done)
		t.done = nil
		t.timeLeak()
	}
	switch {
	case errors.Is(observation.Err, errEnded):
		t.next = min(t.next, t.Age+max(t.slow(), shortestPause))
	case errors.Is(observation.Err, errUnfinished), errors.Is(observation.Err, errChatter), errors.Is(observation.Err, errEndless):
		t.unfinished++
	}
}

// timeLeak sets Leaked once two looks a grace apart have seen the same orphans, with no output and no work between.
func (t *watch) timeLeak() {
	leak := t.Leak
	read, err := procs.BytesRead(t.Worker)
	if leak == nil || !leak.Certain || leak.Working || err != nil || t.LeakGrace == 0 || t.client.local() {
		t.leak = nil
		return
	}
	now := &idleLeak{t.client.ID, t.Age, read + t.Read, maps.Clone(leak.CPU)}
	if t.leak == nil || t.leak.moved(now) {
		if t.leak == nil { // one that has moved is left to the ever longer pauses
			t.next = t.Age + t.LeakGrace
		}
		t.leak = now
		return
	}
	if t.Leaked = t.looked-t.leak.since >= t.LeakGrace; t.Leaked {
		t.Evidence = append(slices.Clip(t.Evidence), fmt.Sprintf("no output and no work by the holder for leak_grace (%v); it was left running", t.LeakGrace))
		t.Remedy += " If it does answer late, raise leak_grace."
	}
	t.next = min(t.next, t.leak.since+t.LeakGrace)
}

func (then *idleLeak) moved(now *idleLeak) bool {
	var worked time.Duration
	for id, cpu := range now.cpu {
		worked += max(cpu-then.cpu[id], 0)
	}
	return now.client != then.client || now.read != then.read || verdict.AtWork(worked, now.since-then.since)
}
