package supervisor

import (
	"sync"

	"forkguard/plugin"
)

// outbox holds orders until the shim takes them, so that a stuck shim stops nothing
// here. It stays small, since each order is given once for a task or a worker.
type outbox struct {
	mu      sync.Mutex // guards waiting
	waiting []*plugin.Order
	wake    chan struct{}
}

func newOutbox() *outbox { return &outbox{wake: make(chan struct{}, 1)} }

func (o *outbox) put(order *plugin.Order) {
	o.mu.Lock()
	o.waiting = append(o.waiting, order)
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outbox) take() []*plugin.Order {
	o.mu.Lock()
	defer o.mu.Unlock()
	orders := o.waiting
	o.waiting = nil
	return orders
}
