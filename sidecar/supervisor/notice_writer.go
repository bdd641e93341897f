package supervisor

import (
	"fmt"
	"io"
	"time"
)

const (
	noticeQueueLength = 256
	// The wait for the reader is counted in turns, so that time without a CPU is not held against it.
	noticeFlushTurns = 20
	noticeFlushTurn  = 10 * time.Millisecond
)

// noticeWriter tells the user, on standard error, what the run is waiting for. It never makes its caller
// wait: the stuck reader of our output may be the very hang that the sidecar has to go on watching.
type noticeWriter struct {
	queue chan queuedNotice
}

type queuedNotice struct {
	line    string
	flushed chan struct{}
}

// newNoticeWriter starts a writer. If out is a pipe, the process must ignore SIGPIPE.
func newNoticeWriter(out io.Writer) *noticeWriter {
	w := &noticeWriter{queue: make(chan queuedNotice, noticeQueueLength)}
	go func() {
		for next := range w.queue {
			if next.flushed != nil {
				close(next.flushed)
				continue
			}
			_, _ = io.WriteString(out, next.line) // there is nowhere else to say that it failed
		}
	}()
	return w
}

// Say queues one line, or drops it if the reader is far behind. The subject is a
// host, several, or "controller".
func (w *noticeWriter) Say(kind, subject, text string) {
	select {
	case w.queue <- queuedNotice{line: fmt.Sprintf("forkguard: %s: %s: %s\n", kind, subject, text)}:
	default:
	}
}

// Flush waits briefly for what was said to be written.
func (w *noticeWriter) Flush() {
	flushed := make(chan struct{})
	select {
	case w.queue <- queuedNotice{flushed: flushed}:
	default:
		return
	}
	for range noticeFlushTurns {
		select {
		case <-flushed:
			return
		case <-time.After(noticeFlushTurn):
		}
	}
}
