package supervisor

import (
	"time"

	"golang.org/x/sys/unix"

	"forkguard/plugin"
	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
)

// A controller begins by importing Ansible, which is no wait, however slow a busy machine makes it.
const (
	startupCPU  = 2500 * time.Millisecond
	startupTime = 10 * time.Second
)

// watchFromTheStart looks after a controller that has yet to read its inventory. Its shim
// attaches only at the first play, and until then holds the other end of our standard output.
func (s *Supervisor) watchFromTheStart(config Config) {
	s.hello = &plugin.Hello{Limits: &plugin.Limits{NoticeAfter: config.NoticeAfter}, StackFolder: config.StackFolder}
	go s.every(inspect.Interval, s.inspectionStep())
	go s.every(tickInterval, func() {
		output := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}}
		_, _ = unix.Poll(output, 0)
		controller, _ := s.controller.Status()
		s.update(func() {
			if !s.attached && controller.State != procs.Sleeping && controller.CPU < startupCPU && s.now() < startupTime {
				s.lastEvent = s.now()
			}
			if !s.attached && output[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
				s.stopLocked(neverAttached)
			}
		})
	})
}

// greeted reports whether the shim has said hello.
func (s *Supervisor) greeted() bool { return s.record != nil }
