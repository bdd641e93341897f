package record

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// Writing in batches keeps the cost per task small; a SIGKILL to the sidecar loses this much.
	batchDelay = 50 * time.Millisecond
	maxPending = 1 << 16
	// The wait for the disk is counted in turns, so that time without a CPU is not held against it.
	closeTurns = 50
	closeTurn  = 10 * time.Millisecond
)

// Writer appends to one run's record. Only its own goroutine touches the disk,
// so a slow, full or hung one costs the record and never the run.
type Writer struct {
	warn    func(error)
	wake    chan struct{}
	closing chan struct{}
	done    chan struct{}

	mu      sync.Mutex // guards the rest
	pending []line
	omitted Omitted
	end     *End
}

// Create starts the record of a run, or continues it if another sidecar began it.
// If the record cannot be kept, warn is called once, from any goroutine.
func Create(header Header, warn func(error)) *Writer {
	return create(header, warn, standardBounds)
}

func create(header Header, warn func(error), keep bounds) *Writer {
	var once sync.Once
	w := &Writer{
		warn: func(err error) {
			once.Do(func() { warn(fmt.Errorf("this run's record is not being kept: %w", err)) })
		},
		wake:    make(chan struct{}, 1),
		closing: make(chan struct{}),
		done:    make(chan struct{}),
	}
	header.Version = Version
	go func() {
		defer close(w.done)
		if err := w.write(header, keep); err != nil {
			w.warn(err)
		}
	}()
	return w
}

// Add queues an entry and returns at once. The caller must not change its slices afterwards.
// A run has no record before its first play, so a nil Writer drops the entry.
func (w *Writer) Add(entry Entry) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) >= maxPending {
		w.omitted.count(entry.line())
		return
	}
	w.pending = append(w.pending, entry.line())
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Close writes the end line, and waits for the disk for about half a second.
func (w *Writer) Close(end End) { w.stop(&end) }

// HandOver is Close without the end line, for a sidecar that another will replace.
func (w *Writer) HandOver() { w.stop(nil) }

func (w *Writer) stop(end *End) {
	w.mu.Lock()
	select {
	case <-w.closing:
	default:
		w.end = end
		close(w.closing)
	}
	w.mu.Unlock()
	for range closeTurns {
		select {
		case <-w.done:
			return
		case <-time.After(closeTurn):
		}
	}
	w.warn(errors.New("the disk did not answer in time"))
}

func (w *Writer) write(header Header, keep bounds) (err error) {
	out, err := openFile(header, keep)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	for {
		select {
		case <-w.wake:
			if err := w.drain(out); err != nil {
				return err
			}
		case <-w.closing:
		}
		select {
		case <-time.After(batchDelay):
		case <-w.closing:
			if err := w.drain(out); err != nil {
				return err
			}
			return out.finish(w.last())
		}
	}
}

func (w *Writer) drain(out *file) error {
	w.mu.Lock()
	batch := w.pending
	w.pending = nil
	w.mu.Unlock()

	refused, err := out.append(batch)

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range refused {
		w.omitted.count(l)
	}
	return err
}

// last takes the lines that close the record.
func (w *Writer) last() (lines []line) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if omitted := w.omitted; omitted.Lines > 0 {
		w.omitted = Omitted{}
		lines = append(lines, line{Omitted: &omitted})
	}
	if w.end != nil {
		lines = append(lines, line{End: w.end})
	}
	return lines
}

func (o *Omitted) count(l line) {
	o.Lines++
	if l.Task == nil {
		return
	}
	if o.Outcomes == nil {
		o.Outcomes = map[string]int{}
	}
	o.Outcomes[l.Task.Outcome]++
	if l.Task.Watched {
		o.Watched++
	}
}
