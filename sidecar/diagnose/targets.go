package diagnose

import (
	"context"
	"sync"
	"time"

	"forkguard/sidecar/remote"
	"forkguard/sidecar/verdict"
)

// maxProbes bounds the ssh processes that run at once.
const maxProbes = 32

// probeTargets probes each connection once, however many hosts share it.
func probeTargets(ctx context.Context, findings []Finding, limit time.Duration) {
	bySocket := map[string][]*Finding{}
	for i, finding := range findings {
		if finding.client != nil && finding.Kind == verdict.Waiting {
			bySocket[finding.client.Socket] = append(bySocket[finding.client.Socket], &findings[i])
		}
	}
	var group sync.WaitGroup
	slots := make(chan struct{}, maxProbes)
	for socket, sharing := range bySocket {
		group.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			sight := remote.Probe(ctx, socket, limit)
			for _, finding := range sharing {
				finding.addTarget(sight.Explain(*finding.client))
			}
		})
	}
	group.Wait()
}

func (f *Finding) addTarget(target verdict.Finding, err error) {
	if err != nil {
		f.Evidence = append(f.Evidence, "the target was not seen: "+err.Error())
		return
	}
	f.Target, f.Kind, f.Remedy, f.WaitsOn = &target, target.Kind, target.Remedy, target.WaitsOn
	f.Cause, f.Evidence = "on the target, "+target.Cause, append(f.Evidence, target.Evidence...)
	switch {
	case target.Kind == verdict.PeerSilent:
		f.Cause = target.Cause
		f.Command, f.Effect = kill("", f.client.PID), "that host's task fails, unless Ansible retries it"
	case len(target.Culprits) > 0:
		f.Command, f.Effect = kill("", target.Culprits...), onTarget
	}
}

const onTarget = "run it on the target, not here"
