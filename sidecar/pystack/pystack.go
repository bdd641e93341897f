// Package pystack describes where a Python process is, and reads that from its memory. Reading neither stops nor
// signals the process, so it is safe on a healthy task, and works on one that is inside C code or was never guarded.
package pystack

import (
	"errors"
	"path"
	"strconv"
	"strings"
)

// ErrUnknown says that the process runs no Python whose layout is known.
var ErrUnknown = errors.New("it runs no 64-bit CPython from 3.6 to 3.15")

// Sight is where a process is. Of its variables only these few are read.
type Sight struct {
	Stacks Stacks
	// Item and Attempt count from 1, and are 0 outside a loop and for a task with no `until`.
	Item, Items       int
	Attempt, Attempts int
	// Timed says that the `pause` which it is in ends by itself.
	Timed bool
	// Script is the inventory script that it runs, unescaped.
	Script string
}

func (m *memory) sight(threads []uint64) Sight {
	var sight Sight
	for i, thread := range threads {
		stack := Stack{Thread: strconv.Itoa(len(threads) - i)}
		for _, frame := range m.steadyFrames(thread) {
			stack.Frames = append(stack.Frames, frame.Frame)
			m.readProgress(frame, &sight)
		}
		if stack.Frames != nil {
			sight.Stacks = append(sight.Stacks, stack)
		}
	}
	return sight
}

// readProgress knows the names of Ansible's own counters. If one is renamed, that detail is left out.
func (m *memory) readProgress(f frame, sight *Sight) {
	executor := strings.HasSuffix(f.File, "/ansible/executor/task_executor.py")
	count := func(names ...string) (int, bool) { return m.count(m.local(f, names...)) }
	switch {
	case executor && f.Function == "_run_loop":
		if index, begun := count("item_index", "_item_index"); begun {
			sight.Item = index + 1
			sight.Items, _ = count("items")
		}
	case executor && strings.HasPrefix(f.Function, "_execute"):
		attempt, begun := count("attempt")
		if most, _ := count("retries"); begun && most > 1 {
			sight.Attempt, sight.Attempts = attempt, most
		}
	case f.Function == "run" && strings.HasSuffix(f.File, "/plugins/action/pause.py"):
		_, sight.Timed = count("seconds")
	case f.Function == "parse" && strings.HasSuffix(f.File, "/plugins/inventory/script.py"):
		if script := m.text(m.local(f, "path")); script != "" {
			sight.Script = path.Clean(script)
		}
	}
}
