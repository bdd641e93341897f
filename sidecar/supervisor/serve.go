package supervisor

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
)

// reservedThreads covers the one that runs Go code and those that may sit in a
// system call meanwhile: notices, the record, and reads of /proc.
const reservedThreads = 6

// Serve makes this process the sidecar of a run, until that is over.
func Serve(config Config) error {
	runtime.GOMAXPROCS(1)
	lifetime.WakeWhenOrphaned()
	s, err := Start(config)
	if err != nil {
		return err
	}
	// From here a signal to the controller's group spares us, so that we can clean up after it.
	_, _ = syscall.Setsid() // it fails only for a group's leader, which is apart already
	signal.Ignore(syscall.SIGPIPE)
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM, syscall.SIGHUP)
	// Apart from the above, so that a dump that blocks on its folder cannot keep us from stopping.
	dumps := make(chan os.Signal, 1)
	signal.Notify(dumps, syscall.SIGUSR1)
	go func() {
		for range dumps {
			s.DumpStacks()
		}
	}()

	failed := make(chan error, 1)
	go func() {
		failed <- plugin.Serve(config.Dir, s)
		s.Stop()
	}()
	go func() {
		reserveThreads()
		<-asked
		s.Stop()
	}()
	s.Wait()
	select {
	case err = <-failed:
	default:
	}
	return err
}

// reserveThreads makes, before any worker is forked, all the threads that the
// runtime should need. It keeps idle ones, and dies if a process limit denies it one.
func reserveThreads() {
	var held sync.WaitGroup
	held.Add(reservedThreads)
	for range reservedThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		}()
	}
	held.Wait()
}
