package record

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

const maxLineBytes = 1 << 20

// file is a record that is open for appending.
type file struct {
	*os.File
	size int64
	keep bounds
}

func openFile(header Header, keep bounds) (*file, error) {
	if !runID.MatchString(header.RunID) {
		return nil, fmt.Errorf("%q is not a run id", header.RunID)
	}
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, header.RunID+extension)
	opened, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	// Where the file system has no locks, a live run merely reads as one that was cut short.
	_ = syscall.Flock(int(opened.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	// Pruning comes first, since it may be what makes room.
	prune(dir, keep)
	f := &file{File: opened, keep: keep}
	if err := f.begin(header); err != nil {
		if f.size == 0 {
			_ = os.Remove(path)
		}
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// begin writes the header. A replacement sidecar writes it again, on a fresh line,
// because the last one may have died in the middle of any line, the first included.
func (f *file) begin(header Header) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	text, err := encode(line{Run: &header})
	if err != nil {
		return err
	}
	if f.size = info.Size(); f.size > 0 {
		var last [1]byte
		if _, err := f.ReadAt(last[:], f.size-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			text = append([]byte{'\n'}, text...)
		}
	}
	written, err := f.Write(text)
	f.size += int64(written)
	return err
}

// append writes the lines that fit the bounds, and returns the others.
func (f *file) append(lines []line) (refused []line, err error) {
	var batch []byte
	for _, l := range lines {
		room := f.keep.fileBytes
		if l.Task != nil {
			room = f.keep.taskBytes
		}
		text, err := encode(l)
		if err != nil || f.size+int64(len(text)) > room {
			refused = append(refused, l)
			continue
		}
		f.size += int64(len(text))
		batch = append(batch, text...)
	}
	_, err = f.Write(batch)
	return refused, err
}

// finish writes the closing lines, for which there is always room.
func (f *file) finish(lines []line) error {
	f.keep.fileBytes = math.MaxInt64
	_, err := f.append(lines)
	return err
}

func encode(l line) ([]byte, error) {
	if t := l.Task; t != nil {
		// Digits beyond the millisecond would be a tenth of the file.
		for _, at := range []*float64{&t.Queued, &t.Started, &t.Ended} {
			*at = math.Round(*at*1000) / 1000
		}
	}
	text, err := json.Marshal(l)
	if len(text) >= maxLineBytes && l.Incident != nil {
		l.Incident.Stack, l.Incident.Graph = "", nil
		text, err = json.Marshal(l)
	}
	if len(text) >= maxLineBytes {
		return nil, fmt.Errorf("a line of %d bytes is too long", len(text))
	}
	return append(text, '\n'), err
}
