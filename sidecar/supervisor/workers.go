package supervisor

import (
	"cmp"
	"errors"
	"os"
	"syscall"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
)

// statusPatience bounds the wait for a dead worker's status: the template that
// owes it may be stopped.
const statusPatience = 500 * time.Millisecond

type phase int

const (
	starting phase = iota // forked, and not yet joined
	idle
	busy
	leaving
)

// worker is a process that runs tasks. Its news comes by three roads (the shim,
// the template and the kernel) in any order, so it is kept for a while after its end.
type worker struct {
	pid         int
	watched     bool              // the controller forked it
	spawned     bool              // our template did, and will tell its status
	process     *lifetime.Process // nil until held, and if it was gone by then
	adopted     bool              // an earlier template forked it; set with process, and never changed
	breadcrumbs *os.File          // kept open, if they were recovered
	phase       phase
	since       time.Duration // when it was forked, and then became idle
	task        *task
	retiring    bool
	stop        stopwatch

	gone      bool
	goneAt    time.Duration
	status    *syscall.WaitStatus
	settled   bool // it is gone, and no more will be learned of how
	announced bool
}

func (s *Supervisor) newWorker(pid int, watched bool) *worker {
	if earlier := s.workers[pid]; earlier != nil {
		s.letGo(earlier) // the pid has come round again, and its breadcrumbs are the newcomer's
	}
	w := &worker{pid: pid, watched: watched, since: s.now()}
	s.workers[pid] = w
	return w
}

// hold starts to watch a worker's process, which existed at a Unix time.
func (s *Supervisor) hold(w *worker, at float64) {
	if w.process != nil || w.gone {
		return
	}
	process, err := lifetime.Open(w.pid)
	if err != nil {
		// Any other error is no proof of death, and the shim still sees the socket.
		if errors.Is(err, procs.ErrGone) {
			s.exited(w)
		}
		return
	}
	parent := process.Opened.Parent
	ofTemplate := s.template != nil && parent == s.template.PID
	orphan := !ofTemplate && parent != s.controller.PID && !procs.Blind()
	if orphan && !isWorker(process, time.Unix(int64(at)+1, 0)) {
		process.Close()
		s.exited(w)
		return
	}
	w.process, w.spawned = process, w.spawned || ofTemplate
	w.adopted = !w.spawned && !w.watched
	if s.hello.GetReplaces() != "" {
		w.breadcrumbs = s.recoverBreadcrumbs(w.pid)
	}
	process.OnExit(func() { s.noteExit(w) })
}

// isWorker tells a worker that has lost its parent from a stranger that has come by its pid. The
// time at which it was known to exist is by the wall clock, which may since have been set forward.
func isWorker(process *lifetime.Process, existedAt time.Time) bool {
	return process.StartedBy(lifetime.Now()-time.Since(existedAt)) || breadcrumbs.HeldBy(process.PID) != ""
}

// noteExit is called, without the lock, when a held worker's process has ended.
func (s *Supervisor) noteExit(w *worker) {
	var status *syscall.WaitStatus
	if w.adopted {
		status = w.process.ExitStatus()
	}
	s.update(func() {
		w.status = cmp.Or(w.status, status)
		s.exited(w)
	})
}

func (s *Supervisor) join(pid int, at float64) {
	w := s.workers[pid]
	if w == nil || w.phase != starting {
		w = s.newWorker(pid, false)
	}
	w.phase, w.since = idle, s.now()
	s.pool.failures, s.pool.retryAt = 0, 0
	s.hold(w, at)
	s.announceExit(w)
}

// exited is the kernel's word that a worker has ended.
func (s *Supervisor) exited(w *worker) {
	if w.gone {
		return
	}
	w.gone, w.goneAt = true, s.now()
	// One that was gone before we could see its parent may be the template's too.
	w.spawned = w.spawned || w.process == nil && !w.watched && s.pool.ordered > 0
	if s.owesStatus(w) {
		s.after(statusPatience, func() { s.settle(w) })
		return
	}
	s.settle(w)
}

func (s *Supervisor) owesStatus(w *worker) bool {
	return w.spawned && w.status == nil && !s.templateLost
}

func (s *Supervisor) settle(w *worker) {
	if w.settled {
		return
	}
	w.settled = true
	switch t := w.task; {
	case t != nil && t.abandoned != nil:
		s.conclude(t)
	case w.phase == leaving:
		s.forget(w)
	case w.phase == starting:
		s.suspectStillborn(w)
	default:
		s.announceExit(w)
	}
}

func (s *Supervisor) announceExit(w *worker) {
	if w.settled && !w.announced && (w.phase == idle || w.phase == busy) {
		w.announced = true
		s.orders.put(&plugin.Order{What: &plugin.Order_Exited{Exited: &plugin.Worker{Pid: int32(w.pid)}}})
	}
}

// dismiss notes that the shim has done with a worker.
func (s *Supervisor) dismiss(w *worker) {
	w.phase = leaving
	if w.settled || w.watched || w.process == nil {
		s.forget(w)
	}
}

// forget waits for the template's last word on a worker, or a late `forked` would
// pass for a new one that never joined.
func (s *Supervisor) forget(w *worker) {
	w.phase = leaving
	if s.workers[w.pid] == w && !s.owesStatus(w) {
		s.letGo(w)
		_ = os.Remove(breadcrumbs.Path(s.dir, w.pid))
	}
}

func (s *Supervisor) letGo(w *worker) {
	delete(s.workers, w.pid)
	if w.process != nil {
		w.process.Close()
	}
	if w.breadcrumbs != nil {
		_ = w.breadcrumbs.Close()
	}
}
