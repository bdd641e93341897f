// Package supervisor is the sidecar's core. It keeps the picture of one run from
// the shim's events, the template's lines and process exits, and acts on it.
package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/hashseed"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/record"
)

// Config is what the shim starts a sidecar with.
type Config struct {
	Dir        string
	Controller int
	Template   []string // none in watch mode
	Env        []string // the template's
	Stderr     io.Writer
	// Early is set if the controller has only just started. NoticeAfter and StackFolder then hold until the shim attaches.
	Early       bool
	NoticeAfter float64
	StackFolder string
	Continues   string // a replacement's run id, by which it can end the record even if no hello comes
}

// Supervisor serves one controller process, across all its plays.
type Supervisor struct {
	plugin.UnimplementedSupervisorServer

	runDir                runDir
	dir                   string   // the path to read runDir by
	controllerBreadcrumbs *os.File // kept open, if they were recovered
	continues             string
	processRoom           int // workers that the process limits had room for at the start
	controller            *lifetime.Process
	template              *templateProcess // nil in watch mode
	notices               *noticeWriter
	inspector             inspector
	orders                *outbox
	loads                 loadSampler
	endings               sync.WaitGroup // workers and commands that are being ended
	ended                 chan ending    // holds the first reason to stop

	mu           sync.Mutex // guards the rest; nothing waits while holding it
	over         bool       // from then on the picture belongs to Wait
	attached     bool
	clock        *runClock
	oom          *procs.OOMKills
	hello        *plugin.Hello // until the shim has spoken, nil or only what Config gave
	helloAt      float64
	record       *record.Writer // set when it has
	play         *plugin.PlayStarted
	exiting      *plugin.Exiting
	lastEvent    time.Duration
	latestTask   string
	outcomes     map[string]uint32
	said         map[string]bool // notices that are given once
	tasks        map[uint32]*task
	workers      map[int]*worker
	pool         poolState
	templateLost bool
}

// Start takes hold of the controller and starts the template, which inherits this
// process's session and signal dispositions as they are now.
func Start(config Config) (*Supervisor, error) {
	dir, err := openDir(config.Dir)
	if err != nil {
		return nil, err
	}
	controller, err := lifetime.Open(config.Controller)
	if errors.Is(err, procs.ErrGone) {
		if !dir.shared() { // otherwise the sidecar before this one still needs the breadcrumbs
			dir.remove()
		}
		return nil, fmt.Errorf("the controller (pid %d) has ended", config.Controller)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot watch the controller (pid %d): %w; check /proc and the limit on open files", config.Controller, err)
	}
	s := &Supervisor{
		runDir: dir, dir: dir.path(), controller: controller, continues: config.Continues,
		orders: newOutbox(), ended: make(chan ending, 1), clock: newRunClock(time.Now()),
		outcomes: map[string]uint32{}, said: map[string]bool{},
		tasks: map[uint32]*task{}, workers: map[int]*worker{},
	}
	if len(config.Template) > 0 {
		seed := hashseed.Of(config.Controller, config.Env)
		if s.template, err = startTemplate(config.Template, config.Env, seed); err != nil {
			return nil, fmt.Errorf("cannot start the template: %w; "+
				"check the limit on processes (ulimit -u), or set FORKGUARD_MODE=watch", err)
		}
	}
	s.notices, s.inspector, s.oom = newNoticeWriter(config.Stderr), newInspector(s.dir), procs.FindOOMKills(os.DirFS("/"))
	s.processRoom, s.controllerBreadcrumbs = processRoom(), s.recoverBreadcrumbs(controller.PID)
	if config.Early {
		s.watchFromTheStart(config)
	}
	if s.template != nil {
		go s.template.Listen(templateNews{s})
	}
	controller.OnExit(func() { s.stop(controllerGone) })
	go s.every(tickInterval, s.clockStep())
	return s, nil
}

// update changes the picture, unless the run is over, and then fits the pool to it.
func (s *Supervisor) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		change()
		s.balance()
	}
}

// after runs an update later.
func (s *Supervisor) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() { s.update(change) })
}

// every calls step, without the lock, until the run is over.
func (s *Supervisor) every(interval time.Duration, step func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for range ticker.C {
		s.mu.Lock()
		over := s.over
		s.mu.Unlock()
		if over {
			return
		}
		step()
	}
}

// now is the run's own time, which leaves out Ctrl-Z and sleep.
func (s *Supervisor) now() time.Duration { return s.clock.read(time.Now()) }

func unixNow() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func seconds(count float64) time.Duration {
	const century = 100 * 365 * 24 * 3600 // a Duration overflows at three
	return time.Duration(min(count, century) * float64(time.Second))
}
