package pystack

// line finds a frame's line in its code's table, whose format changed in 3.10 and in 3.11.
// CPython describes them in Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
func (m *memory) line(c *code, object uint64, frame record) int {
	const instructionSize = 2
	switch {
	case m.minor < 10:
		return c.firstLine + byStarts(c.lines, frame.int(m.position))
	case m.minor == 10:
		return c.firstLine + bySpans(c.lines, frame.int(m.position)*instructionSize)
	}
	return c.firstLine + byLocations(c.lines, int(int64(frame.word(m.position)-object-m.bytecode))/instructionSize)
}

// byStarts reads pairs of the bytes to the next line's start, and the step to that line.
func byStarts(table []byte, position int) (lines int) {
	for ; len(table) >= 2; table = table[2:] {
		if position -= int(table[0]); position < 0 {
			break
		}
		lines += int(int8(table[1]))
	}
	return lines
}

// bySpans reads pairs of a span's bytes, and the step to its line.
func bySpans(table []byte, position int) (lines int) {
	const noLine = -128
	for ; len(table) >= 2 && position >= 0; table = table[2:] {
		if step := int(int8(table[1])); step != noLine {
			lines += step
		}
		position -= int(table[0])
	}
	return lines
}

// byLocations reads entries whose first byte, the only one with the top bit, gives a form and a count of instructions.
func byLocations(table []byte, position int) (lines int) {
	const oneLine, noColumns, long = 10, 13, 14
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		if position < 0 {
			break
		}
		switch form := int(first >> 3 & 15); {
		case form == noColumns || form == long:
			lines += signedVarint(table[i+1:])
		case form >= oneLine && form < noColumns:
			lines += form - oneLine
		}
		position -= int(first&7) + 1
	}
	return lines
}

func signedVarint(data []byte) int {
	value := 0
	for i, part := range data[:min(len(data), 6)] {
		if value |= int(part&63) << (6 * i); part&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
