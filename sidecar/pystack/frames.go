package pystack

import (
	"slices"
)

const (
	// deepest is above Python's default limit on recursion, and ends a loop of stale pointers.
	deepest    = 3000
	mostLocals = 512
)

type code struct {
	file, function string
	firstLine      int
	lines          []byte
	names          uint64
}

type frame struct {
	Frame
	address uint64
	code    *code
}

// codeAt returns nil for anything that is no code object.
func (m *memory) codeAt(object uint64) *code {
	found, known := m.codes[object]
	if !known && m.typeOf(object) == "code" {
		fields := record(m.read(object, m.lines+wordSize))
		found = &code{
			file: m.text(fields.word(m.file)), function: m.text(fields.word(m.function)),
			firstLine: fields.int(m.firstLine), lines: m.bytes(fields.word(m.lines)), names: fields.word(m.names),
		}
	}
	m.codes[object] = found
	return found
}

func (m *memory) innermost(thread uint64) uint64 {
	address := m.word(thread + m.frame)
	if address != 0 && (m.minor == 11 || m.minor == 12) {
		return m.word(address + m.frameInRecord)
	}
	return address
}

// frames returns a thread's calls, innermost first, and false if they changed meanwhile.
func (m *memory) frames(thread uint64) ([]frame, bool) {
	var frames []frame
	address := m.innermost(thread)
	for range deepest {
		if address == 0 {
			return frames, true
		}
		fields := record(m.read(address, m.position+wordSize))
		object := reference(fields.word(m.code))
		switch code := m.codeAt(object); {
		case len(fields) == 0 || code == nil && (m.minor < 13 || m.typeOf(object) != "NoneType"):
			return nil, false
		case code != nil && code.file != "<shim>": // from 3.12 each call from C has a frame of its own
			place := Frame{File: code.file, Line: m.line(code, object, fields), Function: code.function}
			frames = append(frames, frame{place, address, code})
		}
		address = fields.word(m.caller)
	}
	return nil, false
}

// local returns the value of the first of these variables that the frame has, or 0.
func (m *memory) local(f frame, names ...string) uint64 {
	for i := range min(m.word(f.code.names+sizeOfObject), mostLocals) {
		if slices.Contains(names, m.text(m.word(f.code.names+m.items+i*wordSize))) {
			return reference(m.word(f.address + m.locals + i*wordSize))
		}
	}
	return 0
}
