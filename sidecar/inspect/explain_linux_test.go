package inspect

import (
	"bytes"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"forkguard/sidecar/breadcrumbs"
)

// A named pipe in place of a worker's breadcrumbs blocks its reader, as /proc does for a process on a dead file system.
func TestAStuckReadStrandsNoRefresh(t *testing.T) {
	s := newStage(t, Task{Age: time.Minute, NoticeAfter: time.Second}, "ready(); time.sleep(600)", "ready(); time.sleep(600)")
	controller, pipe := Controller{PID: os.Getpid()}, breadcrumbs.Path(s.dir, s.tasks[0].PID)
	if err := os.Remove(pipe); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	looked := make(chan []Decision, 1)
	go func() { looked <- s.Look(controller, s.tasks) }()
	for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("breadcrumbs.Read(")); {
		time.Sleep(pace)
	}
	explain := func(tasks []Task) string {
		answer := make(chan string, 1)
		go func() { answer <- s.Explain(controller, tasks)[0].WaitsOn }()
		select {
		case waitsOn := <-answer:
			return waitsOn
		case <-time.After(5 * glanceLimit):
			t.Fatal("Explain is stranded")
			return ""
		}
	}
	for explain(s.tasks[1:]) != "the worker, which sleeps" {
		time.Sleep(pace)
	}
	if waitsOn := explain(s.tasks); waitsOn != "something unknown: /proc is slow to answer" || len(looked) > 0 {
		t.Errorf("the read was not stuck: %q", waitsOn)
	}
	if release, err := os.OpenFile(pipe, os.O_RDWR, 0); err == nil {
		_ = os.Remove(pipe)
		release.Close()
	}
	<-looked
}
