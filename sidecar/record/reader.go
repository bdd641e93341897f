package record

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// Run is a whole record.
type Run struct {
	Header    Header
	Plays     []Play
	Tasks     []Task
	Fallbacks []Fallback
	Restarts  []Restart
	Incidents []Incident
	Omitted   []Omitted
	End       *End // nil if the run is live, or its sidecar was killed
	Live      bool
	Damaged   int // lines that could not be read, such as one torn by a SIGKILL
}

// ErrNotRecord is the error for a file with no header.
var ErrNotRecord = errors.New("not a forkguard run record: it has no \"run\" line at its start")

// A header is sought this far: each sidecar that dies while writing it leaves one torn line.
const headerWithin = 8

// Open reads the record at path.
func Open(path string) (*Run, error) {
	live := beingWritten(path)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	run, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	run.Live = live && run.End == nil
	return run, nil
}

// Read reads a record, skipping damaged lines and kinds of line that it does not know.
func Read(r io.Reader) (*Run, error) {
	reading := reader{taskAt: map[uint32]int{}, plays: map[Play]bool{}}
	lines := bufio.NewReaderSize(r, 2*maxLineBytes)
	overlong := 0 // full buffers of the current line; a power cut can leave a long run of zeros
	for {
		text, more, err := lines.ReadLine()
		switch {
		case errors.Is(err, io.EOF) && reading.Header.Version != 0:
			return &reading.Run, nil
		case errors.Is(err, io.EOF), reading.Header.Version == 0 && max(overlong, reading.Damaged) > headerWithin:
			return nil, ErrNotRecord
		case err != nil:
			return nil, err
		case more:
			if overlong++; overlong == 1 {
				reading.Damaged++
			}
		case overlong > 0:
			overlong = 0
		default:
			if err := reading.add(text); err != nil {
				return nil, err
			}
		}
	}
}

// reader drops what a replacement sidecar wrote for a second time.
type reader struct {
	Run
	taskAt map[uint32]int
	plays  map[Play]bool
}

func (r *reader) add(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	if r.Header.Version == 0 {
		return r.seekHeader(text)
	}
	var l line
	switch err := json.Unmarshal(text, &l); {
	case err != nil:
		r.Damaged++
	case l.Task != nil:
		r.addTask(*l.Task)
	case l.Play != nil && !r.plays[*l.Play]:
		r.plays[*l.Play] = true
		r.Plays = append(r.Plays, *l.Play)
	case l.Fallback != nil:
		r.Fallbacks = append(r.Fallbacks, *l.Fallback)
	case l.Restart != nil:
		r.Restarts = append(r.Restarts, *l.Restart)
	case l.Incident != nil:
		r.Incidents = append(r.Incidents, *l.Incident)
	case l.Omitted != nil:
		r.Omitted = append(r.Omitted, *l.Omitted)
	case l.End != nil:
		r.End = l.End
	case l.Run != nil:
		r.End = nil // a new sidecar has taken the run on
	}
	return nil
}

func (r *reader) seekHeader(text []byte) error {
	var l line
	// A later version's header may not fit these types, yet its version is still decoded.
	err := json.Unmarshal(text, &l)
	switch {
	case l.Run != nil && l.Run.Version > Version:
		return fmt.Errorf("the record has format version %d and this forkguard reads up to %d: upgrade forkguard", l.Run.Version, Version)
	case err == nil && l.Run != nil && l.Run.Version > 0:
		r.Header = *l.Run
	case r.Damaged >= headerWithin:
		return ErrNotRecord
	default:
		r.Damaged++
	}
	return nil
}

func (r *reader) addTask(task Task) {
	if at, seen := r.taskAt[task.ID]; seen {
		r.Tasks[at] = task
		return
	}
	r.taskAt[task.ID] = len(r.Tasks)
	r.Tasks = append(r.Tasks, task)
}

// Header reads only the start of the record.
func (s Stored) Header() (Header, error) {
	file, err := os.Open(s.Path)
	if err != nil {
		return Header{}, err
	}
	defer func() { _ = file.Close() }()
	// Nearly every header fits the first length.
	run, err := Read(io.LimitReader(file, 1<<10))
	if errors.Is(err, ErrNotRecord) {
		run, err = Read(io.NewSectionReader(file, 0, 2*maxLineBytes))
	}
	if err != nil {
		return Header{}, err
	}
	return run.Header, nil
}
