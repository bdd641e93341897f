package pystack

// layout gives the offsets of the fields that are read, in a 64-bit CPython with the GIL.
// They are fixed within a minor version; testdata/layout.c prints them from its headers.
type layout struct {
	minor int

	// Of a thread's state. In 3.11 and 3.12 it points to a record that holds the frame.
	frame, frameInRecord uint64
	// Of a frame.
	caller, code, position, locals uint64
	// Of a code object.
	names, file, function, firstLine, lines, bytecode uint64
	// Of a tuple, and the sizes of a string's two headers.
	items, asciiHeader, wideHeader uint64
}

// What no version has moved.
const (
	previousThread, nextThread, interpreterOfThread = 0, 8, 16

	typeOfObject, nameOfType = 8, 24
	sizeOfObject             = 16
	digitsOfInt              = 24
	dataOfBytes              = 32
	stateOfString            = 32
)

var layouts = []layout{
	{minor: 6, frame: 24, caller: 24, code: 32, position: 120, locals: 376, names: 64, file: 96, function: 104, firstLine: 36, lines: 112, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 7, frame: 24, caller: 24, code: 32, position: 104, locals: 360, names: 64, file: 96, function: 104, firstLine: 36, lines: 112, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 8, frame: 24, caller: 24, code: 32, position: 104, locals: 360, names: 72, file: 104, function: 112, firstLine: 40, lines: 120, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 9, frame: 24, caller: 24, code: 32, position: 104, locals: 360, names: 72, file: 104, function: 112, firstLine: 40, lines: 120, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 10, frame: 24, caller: 24, code: 32, position: 96, locals: 352, names: 72, file: 104, function: 112, firstLine: 40, lines: 120, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 11, frame: 56, frameInRecord: 8, code: 32, position: 56, caller: 48, locals: 72, names: 96, bytecode: 184, file: 112, function: 120, firstLine: 72, lines: 136, items: 24, asciiHeader: 48, wideHeader: 72},
	{minor: 12, frame: 56, frameInRecord: 0, code: 0, position: 56, caller: 8, locals: 72, names: 96, bytecode: 192, file: 112, function: 120, firstLine: 68, lines: 136, items: 24, asciiHeader: 40, wideHeader: 56},
	{minor: 13, frame: 72, code: 0, position: 56, caller: 8, locals: 72, names: 96, bytecode: 200, file: 112, function: 120, firstLine: 68, lines: 136, items: 24, asciiHeader: 40, wideHeader: 56},
	{minor: 14, frame: 72, code: 0, position: 56, caller: 8, locals: 80, names: 96, bytecode: 208, file: 112, function: 120, firstLine: 68, lines: 136, items: 32, asciiHeader: 40, wideHeader: 56},
	{minor: 15, frame: 72, code: 0, position: 56, caller: 8, locals: 80, names: 96, bytecode: 208, file: 112, function: 120, firstLine: 68, lines: 136, items: 32, asciiHeader: 40, wideHeader: 56},
}
