package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/record"
)

// ending is why the sidecar stops.
type ending int

const (
	goodbye ending = iota
	controllerGone
	shimGone // the controller may be dying, or replacing us
)

const (
	// A killed controller's stream closes before its process is seen to end.
	controllerPatience = time.Second
	// leavePatience lets workers that are on their way out run their exit handlers.
	leavePatience = 300 * time.Millisecond
	dirPrefix     = "forkguard-"
)

// checkDir makes sure that the directory is one that we may remove.
func checkDir(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return fmt.Errorf("cannot use the run's directory: %w", err)
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || info.Mode().Perm() != 0o700 || int(stat.Uid) != os.Geteuid() ||
		!strings.HasPrefix(filepath.Base(dir), dirPrefix) {
		return fmt.Errorf("%s is not a run's directory: that is this user's, has mode 0700 and is named %s*", dir, dirPrefix)
	}
	return nil
}

// Stop makes Wait return. The run's workers and directory go only if its controller does.
func (s *Supervisor) Stop() { s.stop(shimGone) }

func (s *Supervisor) stop(why ending) { s.update(func() { s.stopLocked(why) }) }

func (s *Supervisor) stopLocked(why ending) {
	s.over = true
	s.ended <- why
}

// Wait returns when the run is over and cleared away, or left to another sidecar.
func (s *Supervisor) Wait() {
	why := <-s.ended
	defer s.notices.Flush()
	defer reapOrphans()
	if s.template != nil {
		lifetime.AdoptOrphans()
		s.template.Kill()
		defer s.template.Reap(0)
	}
	if why == shimGone && !s.controller.Await(time.Now().Add(controllerPatience)) {
		if s.record != nil {
			s.record.HandOver()
		}
		return
	}

	recorded := make(chan struct{})
	jobs, departing := s.lastJobs(why)
	go func() {
		defer close(recorded)
		s.closeRecord(why)
	}()
	if why == goodbye {
		deadline := time.Now().Add(leavePatience)
		for _, process := range departing {
			process.Await(deadline)
		}
	}
	lifetime.End(s.dir, s.controller.Opened, jobs...)
	s.endings.Wait()
	s.removeDir()
	<-recorded
}

func (s *Supervisor) closeRecord(why ending) {
	if s.record == nil {
		return
	}
	for _, t := range s.tasks {
		s.finish(t, unixNow(), nil)
	}
	end := record.End{At: unixNow(), Reason: record.Finished}
	if why != goodbye {
		end.Reason = "the controller ended without finishing"
	}
	s.record.Close(end)
}

func reapOrphans() {
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

func (s *Supervisor) removeDir() {
	// A worker that was forked at the last moment may add its notes meanwhile.
	for range 3 {
		if os.RemoveAll(s.dir) == nil {
			return
		}
	}
}
