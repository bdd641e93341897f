package supervisor

import (
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/record"
)

// batchLag is how long the shim may hold an event back. One that seems older has
// waited out a Ctrl-Z, or a step of the wall clock.
const batchLag = 25 * time.Millisecond

func (s *Supervisor) apply(events []*plugin.Event) {
	s.lastEvent = s.now()
	var started []*task
	for _, event := range events {
		if hello := event.GetHello(); hello != nil && !s.greeted() {
			s.greet(hello, event.GetAt())
		}
		if !s.greeted() || s.over {
			continue
		}
		if t := s.applyOne(event); t != nil {
			started = append(started, t)
		}
	}
	// Only now, since most watched workers have come and gone within one batch.
	for _, t := range started {
		if w := t.worker; w != nil && !s.over {
			s.hold(w, t.startedAt)
			s.announceExit(w)
		}
	}
}

// applyOne returns the task that the event started, if any.
func (s *Supervisor) applyOne(event *plugin.Event) *task {
	at := event.GetAt()
	switch what := event.GetWhat().(type) {
	case *plugin.Event_Play:
		s.play = what.Play
		s.record.Add(record.Play{At: at, Name: s.play.GetName(), Hosts: int(s.play.GetHosts()), Forks: int(s.play.GetForks())})
	case *plugin.Event_Queued:
		s.queue(what.Queued, at)
	case *plugin.Event_Started:
		return s.start(what.Started, at)
	case *plugin.Event_HandedBack:
		s.handBack(what.HandedBack)
	case *plugin.Event_Answered:
		s.answer(what.Answered, at)
	case *plugin.Event_Released:
		s.release(what.Released, at)
	case *plugin.Event_Abandoned:
		s.abandon(what.Abandoned, at)
	case *plugin.Event_Joined:
		s.join(int(what.Joined.GetPid()), at)
	case *plugin.Event_Left:
		if w := s.workers[int(what.Left.GetPid())]; w != nil && w.task == nil {
			s.dismiss(w)
		}
	case *plugin.Event_Fallback:
		s.fallBack(what.Fallback.GetKind(), what.Fallback.GetReason())
	case *plugin.Event_Exiting:
		s.exiting = what.Exiting
	case *plugin.Event_Goodbye:
		s.stopLocked(goodbye)
	}
	return nil
}

func (s *Supervisor) greet(hello *plugin.Hello, at float64) {
	if s.hello == nil {
		go s.every(inspect.Interval, s.inspectionStep())
	}
	s.hello, s.helloAt = hello, at
	s.openRecord(record.Header{
		RunID: hello.GetRunId(), At: at, Mode: hello.GetMode(),
		Ansible: hello.GetAnsibleVersion(), Python: hello.GetPythonVersion(), Playbooks: hello.GetPlaybooks(),
	})
	if reason := hello.GetReplaces(); reason != "" {
		s.record.Add(record.Restart{At: at, Reason: reason})
	}
	if procs.Blind() && hello.GetReplaces() == "" {
		s.fallBack("blind", procs.ErrBlind.Error()+", so hangs will go unexplained and a dead worker's command "+
			"will not be ended. Mount it, as with `unshare --mount-proc`.")
	}
}

func (s *Supervisor) openRecord(header record.Header) {
	header.ControllerPID, header.Forkguard = s.controller.PID, plugin.Version
	s.record = record.Create(header, func(err error) { s.notices.Say("record", theController, procs.Printable(err.Error())) })
}

// clockAt places an event on the run's own clock.
func (s *Supervisor) clockAt(at float64) time.Duration {
	ago := seconds(max(unixNow()-at, 0))
	if replayed := s.hello.GetReplaces() != "" && at < s.helloAt; !replayed {
		ago = min(ago, batchLag)
	}
	return s.now() - ago
}

// fallBack says, once for each reason, that the run goes on in a lesser way.
func (s *Supervisor) fallBack(kind, reason string) {
	kind, reason = procs.Printable(kind), procs.Printable(reason)
	if key := kind + ": " + reason; !s.said[key] {
		s.said[key] = true
		s.notices.Say(kind, theController, reason)
		s.record.Add(record.Fallback{At: unixNow(), Kind: kind, Reason: reason})
	}
}
