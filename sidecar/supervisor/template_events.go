package supervisor

import (
	"fmt"
	"syscall"

	"forkguard/plugin"
)

// templateNews is the supervisor as the template's listener.
type templateNews struct{ *Supervisor }

func (s templateNews) Forked(pid int) {
	s.update(func() {
		s.pool.ordered, s.pool.answeredAt = s.pool.ordered-1, s.now()
		w := s.workers[pid] // the shim may have told of it first
		if w == nil || w.watched || w.status != nil {
			w = s.newWorker(pid, false)
		}
		w.spawned = true
		s.hold(w, unixNow())
	})
}

func (s templateNews) ForkFailed(errno syscall.Errno) { s.update(func() { s.forkRefused(errno) }) }

func (s templateNews) Reaped(pid int, status syscall.WaitStatus) {
	s.update(func() {
		if w := s.workers[pid]; w != nil && !w.watched {
			w.status = &status
			s.exited(w)
			s.settle(w)
			if w.phase == leaving && w.task == nil {
				s.forget(w)
			}
		}
	})
}

func (s templateNews) Lost(status *syscall.WaitStatus, output string) {
	s.update(func() { s.loseTemplate(howItEnded(status), output) })
}

func (s *Supervisor) loseTemplate(how, output string) {
	if s.templateLost {
		return
	}
	s.templateLost = true
	s.template.Kill()
	for _, w := range s.workers {
		if w.gone {
			s.settle(w)
		}
	}
	s.orders.put(&plugin.Order{What: &plugin.Order_TemplateLost{TemplateLost: &plugin.TemplateLost{
		Reason: fmt.Sprintf("the template (pid %d) %s", s.template.PID, how), Output: output,
	}}})
}
