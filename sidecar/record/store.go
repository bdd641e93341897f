package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const extension = ".jsonl"

var runID = regexp.MustCompile(`^[A-Za-z0-9-]+$`)

// IsRunID reports whether a name has the form of a run id.
func IsRunID(name string) bool { return runID.MatchString(name) }

// bounds keep one record, and all of them together, from growing for ever.
type bounds struct {
	taskBytes  int64 // a record this long takes no more tasks
	fileBytes  int64 // nor anything else but its end
	runs       int
	storeBytes int64
}

var standardBounds = bounds{taskBytes: 56 << 20, fileBytes: 64 << 20, runs: 500, storeBytes: 256 << 20}

// Dir is where this user's records are kept.
func Dir() (string, error) {
	// The XDG specification has a relative path ignored.
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home := os.Getenv("HOME")
		if !filepath.IsAbs(home) {
			return "", errors.New("neither XDG_STATE_HOME nor HOME names a directory")
		}
		state = filepath.Join(home, ".local", "state")
	}
	return DirIn(state), nil
}

// DirIn is where records are kept under a state directory.
func DirIn(state string) string { return filepath.Join(state, "forkguard", "runs") }

// Stored is a record on disk.
type Stored struct {
	RunID   string
	Path    string
	Bytes   int64
	Written time.Time
}

// List returns the records in dir, the latest run first.
func List(dir string) ([]Stored, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing the run records: %w", err)
	}
	var records []Stored
	for _, entry := range slices.Backward(entries) {
		id, isRecord := strings.CutSuffix(entry.Name(), extension)
		if !isRecord || !runID.MatchString(id) || !entry.Type().IsRegular() {
			continue
		}
		// Another run may prune it at any moment.
		if info, err := entry.Info(); err == nil {
			records = append(records, Stored{id, filepath.Join(dir, entry.Name()), info.Size(), info.ModTime()})
		}
	}
	return records, nil
}

// prune removes the oldest records beyond the bounds, but none that is being written.
// What it cannot remove is left for the next run to try.
func prune(dir string, keep bounds) {
	records, _ := List(dir)
	var total int64
	for i, stored := range records {
		total += stored.Bytes
		if (i >= keep.runs || total > keep.storeBytes) && !beingWritten(stored.Path) {
			_ = os.Remove(stored.Path)
		}
	}
}

// beingWritten looks for the writer's lock, which the kernel releases however the sidecar ends.
func beingWritten(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
