package supervisor

import (
	"syscall"
	"time"

	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/record"
)

// ending is why the sidecar stops.
type ending int

const (
	goodbye ending = iota
	controllerGone
	shimGone      // the controller may be dying, or replacing us
	neverAttached // the controller may be dying, or have become another program
)

const (
	// A killed controller's stream closes before its process is seen to end.
	controllerPatience = time.Second
	// leavePatience lets workers that are on their way out run their exit handlers.
	leavePatience = 300 * time.Millisecond
)

// Stop makes Wait return. The run's workers and directory go only if its controller does.
func (s *Supervisor) Stop() {
	s.update(func() {
		if s.hello != nil && !s.attached { // it started early, and no play has come
			s.stopLocked(goodbye)
			return
		}
		s.stopLocked(shimGone)
	})
}

func (s *Supervisor) stop(why ending) { s.update(func() { s.stopLocked(why) }) }

func (s *Supervisor) stopLocked(why ending) {
	s.over = true
	s.ended <- why
}

// Wait returns when the run is over and cleared away, or left to another sidecar.
func (s *Supervisor) Wait() {
	why := <-s.ended
	defer s.notices.Flush()
	defer reapOrphans()
	if s.template != nil {
		lifetime.AdoptOrphans()
		s.template.Kill()
		defer s.template.Reap(0)
	}
	died := why == controllerGone || why != goodbye && s.controller.Await(time.Now().Add(controllerPatience))
	if died {
		if !s.greeted() && s.continues != "" {
			s.openRecord(record.Header{RunID: s.continues, At: unixNow()})
		}
		s.reportDeath()
	} else if why == shimGone {
		if s.record != nil {
			s.record.HandOver()
		}
		return
	}

	recorded := make(chan struct{})
	victims, departing := s.lastVictims(why)
	go func() {
		defer close(recorded)
		s.closeRecord(why)
	}()
	if why == goodbye {
		deadline := time.Now().Add(leavePatience)
		for _, process := range departing {
			process.Await(deadline)
		}
	}
	lifetime.End(s.dir, s.controller.Opened, victims...)
	s.endings.Wait()
	s.runDir.remove()
	<-recorded
}

func (s *Supervisor) closeRecord(why ending) {
	if s.record == nil {
		return
	}
	for _, t := range s.tasks {
		s.finish(t, unixNow(), nil)
	}
	end := record.End{At: unixNow(), Reason: record.Finished}
	if why != goodbye {
		end.Reason = "the controller ended without finishing"
	}
	s.record.Close(end)
}

func reapOrphans() {
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
