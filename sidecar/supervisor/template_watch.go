package supervisor

import (
	"time"

	"forkguard/sidecar/procs"
)

const (
	templateStopGrace = 2 * time.Second
	templateSilence   = time.Minute
)

type templateWatch struct {
	stop       stopwatch
	cpu        time.Duration
	progressAt time.Duration
}

// checkTemplate gives up a template that is stopped or hangs.
func (s *Supervisor) checkTemplate(watch *templateWatch, now time.Duration) {
	if watch.stop.observe(s.template.Process, now) >= templateStopGrace {
		s.loseTemplate("was stopped for "+shortDuration(templateStopGrace), "")
		return
	}
	// An import can hang it too. A slow one still uses the CPU.
	cpu := watch.cpu
	awaited := s.pool.ordered > 0 && s.backlog() > 0
	if awaited {
		cpu, _ = procs.Usage(s.template.PID)
	}
	if !awaited || cpu != watch.cpu {
		watch.cpu, watch.progressAt = cpu, now
	}
	if now-max(watch.progressAt, s.pool.answeredAt) >= templateSilence {
		s.loseTemplate("did nothing for "+shortDuration(templateSilence)+" while tasks waited", "")
	}
}
