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
			f.addTarget(remote.Sight{Err: err})
		default:
			requests = append(requests, remote.Request{Client: *f.client, Tell: func(sight remote.Sight, final bool) {
				if final {
					f.addTarget(sight)
				}
			}})
		}
	}
	remote.Look(ctx, table, requests, limit)
}

func (f *Finding) addTarget(sight remote.Sight) {
	if sight.Err != nil {
		f.Evidence = append(f.Evidence, "the target was not seen: "+sight.Err.Error())
		return
	}
	f.Finding, f.Target = sight.Over(f.Finding), &sight.Finding
	switch {
	case sight.Unanswered():
		f.Command, f.Effect = kill("", f.client.PID), "that host's task fails, unless Ansible retries it"
	case len(sight.Culprits) > 0:
		f.Command, f.Effect = kill("", sight.Culprits...), "run it on the target, not here"
	}
}
