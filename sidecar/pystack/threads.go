package pystack

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	mostThreads = 1024
	// searched is how much of the C stack's oldest part is searched. The command line and the environment come first.
	searched = 3 << 20
	// interpreterSize is enough of an interpreter's state to hold its list of threads.
	interpreterSize = 16 << 10
)

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }

// findThreads returns the state of each thread, the main one last. The interpreter's loop
// keeps a pointer to that one on the C stack, so it is found there without any symbol.
func (m *memory) findThreads(stack span, writable []span) []uint64 {
	start := max(stack.start, stack.end-searched)
	words, tried := record(m.read(start, stack.end-start)), map[uint64]bool{}
	for offset := len(words) - wordSize; offset >= 0; offset -= wordSize {
		candidate := words.word(uint64(offset))
		if candidate%wordSize != 0 || tried[candidate] || stack.holds(candidate) {
			continue
		}
		tried[candidate] = true
		if slices.ContainsFunc(writable, func(s span) bool { return s.holds(candidate) }) {
			if threads := m.threadsUpTo(candidate, stack); threads != nil {
				return threads
			}
		}
	}
	return nil
}

// threadsUpTo returns nil unless main ends a list of threads that their interpreter points to, and runs Python.
func (m *memory) threadsUpTo(main uint64, stack span) []uint64 {
	fields := record(m.read(main, interpreterOfThread+wordSize))
	interpreter := fields.word(interpreterOfThread)
	if fields.word(nextThread) != 0 || interpreter == 0 || stack.holds(interpreter) {
		return nil
	}
	threads := []uint64{main}
	for previous := fields.word(previousThread); previous != 0; previous = m.word(previous + previousThread) {
		if m.word(previous+nextThread) != threads[0] || len(threads) == mostThreads {
			return nil
		}
		threads = slices.Insert(threads, 0, previous)
	}
	if !bytes.Contains(m.read(interpreter, interpreterSize), binary.LittleEndian.AppendUint64(nil, threads[0])) || len(m.steadyFrames(main)) == 0 {
		return nil
	}
	return threads
}

// steadyFrames tries a few times, as a running thread's calls can return while they are read.
func (m *memory) steadyFrames(thread uint64) []frame {
	for range 4 {
		if frames, whole := m.frames(thread); whole {
			return frames
		}
	}
	return nil
}
