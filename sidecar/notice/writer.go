// Package notice tells the user, on standard error, what the run is waiting for.
package notice

import (
	"fmt"
	"io"
	"time"
)

const (
	queueLength = 256
	flushLimit  = 200 * time.Millisecond
)

// Writer never makes its caller wait: the stuck reader of our output may be the
// very hang that the sidecar has to go on watching.
type Writer struct {
	queue chan entry
}

type entry struct {
	line    string
	flushed chan struct{}
}

// NewWriter starts a writer. If out is a pipe, the process must ignore SIGPIPE.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{queue: make(chan entry, queueLength)}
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
func (w *Writer) Say(kind, subject, text string) {
	select {
	case w.queue <- entry{line: fmt.Sprintf("forkguard: %s: %s: %s\n", kind, subject, text)}:
	default:
	}
}

// Flush waits briefly for what was said to be written.
func (w *Writer) Flush() {
	flushed := make(chan struct{})
	select {
	case w.queue <- entry{flushed: flushed}:
	default:
		return
	}
	select {
	case <-flushed:
	case <-time.After(flushLimit):
	}
}
