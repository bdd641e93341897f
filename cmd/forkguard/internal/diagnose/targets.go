package diagnose

import (
	"context"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// probeTargets looks at the target of each ssh task that seems, from here, only to wait.
func probeTargets(ctx context.Context, findings []Finding, limit time.Duration) {
	table, err := procs.ReadTable()
	var requests []remote.Request
	for i := range findings {
		switch f := &findings[i]; {
		case f.client == nil || f.Kind != verdict.Waiting:
		case err != nil:
			f.addTarget(remote.Observation{Err: err})
		default:
			requests = append(requests, remote.Request{Client: *f.client, Tell: func(observation remote.Observation, final bool) {
				if final {
					f.addTarget(observation)
				}
			}})
		}
	}
	remote.Look(ctx, table, requests, limit)
}

func (f *Finding) addTarget(observation remote.Observation) {
	if observation.Err != nil {
		f.Evidence = append(f.Evidence, "the target was not seen: "+observation.Err.Error())
		return
	}
	f.Finding, f.Target = observation.Over(f.Finding), &observation.Finding
	switch {
	case observation.Unanswered():
		f.Command, f.Effect = kill("", f.client.PID), "that host's task fails, unless Ansible retries it"
	case len(observation.Culprits) > 0:
		f.Command, f.Effect = kill("", observation.Culprits...), "run it on the target, not here"
	}
}
