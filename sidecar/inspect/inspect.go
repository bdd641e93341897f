// Package inspect watches a guarded run: it decides when to look at which process,
// keeps what the rules need from one look to the next, and says what to do.
package inspect

import (
	"time"

	"forkguard/sidecar/verdict"
)

// Interval is how often Look expects to be called.
const Interval = 500 * time.Millisecond

// Controller describes the run's controller.
type Controller struct {
	PID         int
	OwnThreads  []int // from Hello, and from Exiting once that has come
	Exiting     bool
	Threads     []string      // the names in Exiting
	Idle        time.Duration // since its last event
	NoticeAfter time.Duration // 0 means never
}

// Task describes a task in flight that has a worker.
type Task struct {
	ID          uint32
	Host        string
	PID         int
	Age         time.Duration // since it started on this worker
	NoticeAfter time.Duration // 0 means never
	LeakGrace   time.Duration // 0 means never
	Watched     bool
	Answered    bool
}

// Action is what the supervisor should do about a finding.
type Action int

// The actions.
const (
	None      Action = iota
	Notice           // it is due: the supervisor groups notices and backs off
	FailTask         // condemn the task
	EndWorker        // the task is answered: end its worker and keep the result
	Unblock          // tell the controller to stop waiting for its threads
)

// Decision is a finding, and what to do about it.
type Decision struct {
	verdict.Finding
	Task       uint32
	Controller bool // it is about the controller, so Task means nothing
	Action     Action
}
