package pystack

import (
	"encoding/binary"
	"io"
	"strings"
)

const (
	wordSize    = 8
	longestText = 1024
	// longestTable bounds a function's table of lines.
	longestTable = 1 << 18
)

// memory reads another process's objects. That process runs on, so any address may be
// stale: what cannot be read, or is of another type, comes back as a zero value.
type memory struct {
	io.ReaderAt
	layout
	types map[uint64]string
	codes map[uint64]*code
}

// read returns as much as is mapped.
func (m *memory) read(address, size uint64) []byte {
	if address == 0 || int64(address) < 0 {
		return nil
	}
	data := make([]byte, size)
	n, _ := m.ReadAt(data, int64(address))
	return data[:n]
}

// record is the start of a C structure.
type record []byte

func (r record) word(offset uint64) uint64 {
	if offset+wordSize > uint64(len(r)) {
		return 0
	}
	return binary.LittleEndian.Uint64(r[offset:])
}

func (r record) int(offset uint64) int { return int(int32(r.word(offset))) }

func (m *memory) word(address uint64) uint64 { return record(m.read(address, wordSize)).word(0) }

// reference drops the flags that Python 3.14 and later keep in the low bits of a frame's pointers.
func reference(word uint64) uint64 { return word &^ 3 }

func (m *memory) typeOf(object uint64) string {
	kind := m.word(object + typeOfObject)
	name, known := m.types[kind]
	if !known && kind != 0 {
		name, _, _ = strings.Cut(string(m.read(m.word(kind+nameOfType), 32)), "\x00")
		m.types[kind] = name
	}
	return name
}

func (m *memory) bytes(object uint64) []byte {
	return m.read(object+dataOfBytes, min(m.word(object+sizeOfObject), longestTable))
}

func (m *memory) text(object uint64) string {
	const compact, ascii = 1 << 5, 1 << 6
	// Ansible tags strings by subclassing them.
	if kind := m.typeOf(object); kind != "str" && kind != "_AnsibleTaggedStr" {
		return ""
	}
	header := record(m.read(object, m.wideHeader+wordSize))
	state, data := header.word(stateOfString), header.word(m.wideHeader)
	if state&compact != 0 && state&ascii != 0 {
		data = object + m.asciiHeader
	} else if state&compact != 0 {
		data = object + m.wideHeader
	}
	width := max(state>>2&7, 1)
	var text strings.Builder
	for raw := m.read(data, min(header.word(sizeOfObject), longestText)*width); uint64(len(raw)) >= width; raw = raw[width:] {
		var character [4]byte
		copy(character[:], raw[:width])
		text.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	return text.String()
}

// count returns a small natural number, or the length of a list.
func (m *memory) count(object uint64) (int, bool) {
	header := record(m.read(object, digitsOfInt+wordSize))
	size := header.word(sizeOfObject)
	switch kind := m.typeOf(object); {
	case kind == "list" || strings.HasPrefix(kind, "_Ansible") && strings.HasSuffix(kind, "List"):
		return int(size), true
	case kind != "int" && kind != "_AnsibleTaggedInt":
		return 0, false
	case m.minor >= 12: // the sign and a flag come before the count of digits
		size >>= 3
	}
	return header.int(digitsOfInt) * int(min(size, 1)), size <= 1
}
