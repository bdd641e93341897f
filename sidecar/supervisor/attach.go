package supervisor

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
)

const heartbeatInterval = time.Second

// Attach serves the shim's one stream.
func (s *Supervisor) Attach(stream plugin.Supervisor_AttachServer) error {
	if theirs := metadata.ValueFromIncomingContext(stream.Context(), plugin.VersionHeader); !slices.Contains(theirs, plugin.Version) {
		return status.Errorf(codes.FailedPrecondition,
			"the sidecar is version %s and the shim is %q; reinstall forkguard", plugin.Version, theirs)
	}
	first := false
	s.update(func() { first, s.attached = !s.attached, true })
	if !first {
		return status.Error(codes.AlreadyExists, "this sidecar already serves a controller")
	}

	go s.sendOrders(stream)
	for {
		report, err := stream.Recv()
		if err != nil {
			s.stop(shimGone)
			return nil //nolint:nilerr // the shim has hung up, so nobody would read it
		}
		s.update(func() { s.apply(report.GetEvents()) })
	}
}

func (s *Supervisor) sendOrders(stream plugin.Supervisor_AttachServer) {
	heartbeat := []*plugin.Order{{What: &plugin.Order_Heartbeat{Heartbeat: &plugin.Heartbeat{Capacity: int32(s.processRoom)}}}}
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for orders := heartbeat; ; {
		for _, order := range orders {
			if stream.Send(order) != nil {
				return
			}
		}
		select {
		case <-s.orders.wake:
			orders = s.orders.take()
		case <-ticker.C:
			s.update(func() {}) // a heartbeat vouches for the lock too
			orders = heartbeat
		case <-stream.Context().Done():
			return
		}
	}
}
