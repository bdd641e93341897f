// Package breadcrumbs reads what a guarded process says of itself in DIR/PID.breadcrumbs, and its Python stacks.
package breadcrumbs

import (
	"encoding/hex"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

// maxRead bounds what is read of one file. The newest lines are the ones that count.
const maxRead = 1 << 20

// Command is a child that the process started.
type Command struct {
	PID     int
	By      time.Duration // it had started by then, on lifetime.Now's clock, so a later process with this pid is another
	Awaited bool          // the process reads both of its outputs, so it is no detached job
}

// Breadcrumbs is the content of one file.
type Breadcrumbs struct {
	Found     bool      // the file could be read, so the process reports its alarms
	Commands  []Command // oldest first
	Alarm     float64   // the Unix time of its latest alarm: 0 for none, +Inf if it repeats
	Alarmed   bool      // it has noted some alarm, if only a cancelled one
	Threads   []string  // watch mode: the controller's threads at the fork
	Inherited []int     // watch mode: descriptors that came with the fork
	Scratch   []string  // files and folders that its task would remove at its end
	// Dumps are the signals that it catches only to dump its stacks, so that they end no wait.
	Dumps  procs.Signals
	Module string // the last that it sent off
	// Job is the async job that this module asks after: its status file if that is on this machine, or else its id.
	Job    string
	Output string // everything that faulthandler wrote
}

// Path returns the name of pid's file.
func Path(dir string, pid int) string { return filepath.Join(dir, strconv.Itoa(pid)+".breadcrumbs") }

// Read returns pid's breadcrumbs, which are empty if it has none.
func Read(dir string, pid int) Breadcrumbs {
	text, err := readFrom(Path(dir, pid), 0)
	if err != nil {
		return Breadcrumbs{}
	}
	breadcrumbs := Parse(text)
	if breadcrumbs.Alarm > 0 {
		breadcrumbs.Alarm += wallClockLead()
	}
	return breadcrumbs
}

// wallClockLead turns a time on the clock that alarms run by into a Unix time, as the date is now set.
func wallClockLead() float64 {
	var steady unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &steady) // fails only for an unknown clock
	return float64(time.Now().UnixNano()-steady.Nano()) / 1e9
}

func readFrom(path string, offset int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, max(offset, info.Size()-maxRead), maxRead))
	return string(data), err
}

// Parse reads a breadcrumbs file. It skips a line that it does not understand.
func Parse(text string) Breadcrumbs {
	breadcrumbs := Breadcrumbs{Found: true}
	var output strings.Builder
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch key {
		case "#command":
			breadcrumbs.addCommand(value)
		case "#alarm":
			breadcrumbs.Alarmed = true
			var err error
			if breadcrumbs.Alarm, err = strconv.ParseFloat(value, 64); err != nil || math.IsNaN(breadcrumbs.Alarm) {
				breadcrumbs.Alarm = math.Inf(1) // an alarm of unknown time must still prevent a proof
			}
		case "#scratch":
			// A line that a full disk cut short could name a folder further up.
			if path, err := hex.DecodeString(value); err == nil && strings.HasSuffix(line, "\n") {
				breadcrumbs.Scratch = append(breadcrumbs.Scratch, string(path))
			}
		case "#dumps", "#wakes":
			if number, err := strconv.Atoi(value); err == nil && number > 0 {
				signal := procs.SignalSet(syscall.Signal(number))
				if breadcrumbs.Dumps |= signal; key == "#wakes" {
					breadcrumbs.Dumps &^= signal
				}
			}
		case "#module":
			breadcrumbs.Module, breadcrumbs.Job = value, ""
		case "#job":
			breadcrumbs.Job = value
		case "#thread":
			breadcrumbs.Threads = append(breadcrumbs.Threads, value)
		case "#inherited":
			for word := range strings.FieldsSeq(value) {
				if fd, err := strconv.Atoi(word); err == nil {
					breadcrumbs.Inherited = append(breadcrumbs.Inherited, fd)
				}
			}
		default:
			output.WriteString(line)
		}
	}
	breadcrumbs.Output = output.String()
	return breadcrumbs
}

func (b *Breadcrumbs) addCommand(value string) {
	first, second, _ := strings.Cut(value, " ")
	second, awaited := strings.CutSuffix(second, " awaited")
	pid, pidErr := strconv.Atoi(first)
	seconds, timeErr := strconv.ParseFloat(second, 64)
	if pidErr == nil && timeErr == nil && pid > 1 {
		b.Commands = append(b.Commands, Command{pid, time.Duration(seconds * float64(time.Second)), awaited})
	}
}

// AlarmPending reports whether an alarm is still to fire at now, or has only just fired.
func (b Breadcrumbs) AlarmPending(now time.Time) bool {
	return b.Alarm > 0 && b.Alarm+1 > float64(now.UnixMicro())/1e6
}

// Crash returns faulthandler's account of a fatal signal, or "" if there was none.
func (b Breadcrumbs) Crash() string {
	start := strings.LastIndex(b.Output, "Fatal Python error")
	if start < 0 {
		return ""
	}
	python, native, _ := strings.Cut(b.Output[start:], nativeHeading)
	return pystack.Parse(python).String() + nativeFrames(native)
}
