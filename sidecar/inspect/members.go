package inspect

import (
	"math"
	"time"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// judge reads the members' notes, which must come after the snapshot: an alarm is noted before the wait that it ends.
func (s *survey) judge(before *procs.Snapshot) *verdict.Judge {
	for pid, member := range s.members {
		if _, read := s.alarms[pid]; read || s.Processes[pid] == nil || member.Role == waitgraph.Sidecar {
			continue
		}
		said, now := notes.Read(s.dir, pid), time.Now()
		if w := s.workers[pid]; w != nil {
			// An alarm runs on the monotonic clock, which a suspend or a step of the wall clock leaves behind.
			if steady := w.since.Add(now.Sub(w.since)); steady.UnixNano() < now.UnixNano() {
				now = steady
			}
		}
		member.Guarded = member.Guarded || said.Found
		member.AlarmPending, member.Alarmed = said.AlarmPending(now), said.Alarmed
		member.Inherited, member.ForkThreads = said.Inherited, said.Threads
		s.members[pid], s.alarms[pid] = member, longestPause
		if member.AlarmPending {
			s.alarms[pid] = time.Duration(math.Min(said.Alarm+1-float64(now.UnixMilli())/1e3, longestPause.Seconds()) * float64(time.Second))
		}
	}
	return verdict.NewJudge(before, &s.Snapshot, s.members)
}
