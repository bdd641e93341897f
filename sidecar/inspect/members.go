package inspect

import (
	"math"
	"time"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// judge reads the members' breadcrumbs, so it comes after the snapshot.
func (s *inspection) judge(before *procs.Snapshot) *verdict.Judge {
	for pid, member := range s.members {
		if _, read := s.alarms[pid]; read || s.Processes[pid] == nil || member.Role == waitgraph.Sidecar {
			continue
		}
		said, now := breadcrumbs.Read(s.dir, pid), time.Now()
		member = member.WithBreadcrumbs(said, now)
		s.members[pid], s.said[pid], s.alarms[pid] = member, said, longestPause
		if member.AlarmPending {
			s.alarms[pid] = time.Duration(math.Min(said.Alarm+1-float64(now.UnixMilli())/1e3, longestPause.Seconds()) * float64(time.Second))
		}
	}
	return verdict.NewJudge(before, &s.Snapshot, s.members)
}
