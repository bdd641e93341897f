package procs

import (
	"strconv"
	"strings"
)

// lsofArguments ask for the fields that parseLsof reads, with no look-up that could block.
var lsofArguments = []string{"-b", "-w", "-n", "-P", "-F", "pfatdin"}

// parseLsof returns each process's numbered descriptors, from the output of lsof -F.
func parseLsof(text string) map[int][]File {
	files := map[int][]File{}
	pid, fields := 0, map[byte]string{}
	flush := func() {
		if fd, err := strconv.Atoi(fields['f']); err == nil {
			files[pid] = append(files[pid], lsofFile(fd, fields))
		}
		clear(fields)
	}
	for line := range strings.Lines(text) {
		key, value := line[0], strings.TrimSuffix(line[1:], "\n")
		if key == 'p' || key == 'f' {
			flush()
		}
		if key == 'p' {
			pid, _ = strconv.Atoi(value)
		}
		fields[key] = value
	}
	flush()
	return files
}

func lsofFile(fd int, fields map[byte]string) File {
	access, name := fields['a'], fields['n']
	file := File{FD: fd, Target: name, Read: access == "r" || access == "u", Write: access == "w" || access == "u"}
	switch fields['t'] {
	case "FIFO":
		if name == "pipe" {
			file.Target = "pipe:[" + fields['i'] + "]"
		}
	case "PIPE":
		// macOS gives this end's address and "->" the other's. Only the standard descriptors have a known direction.
		file.End = fields['d']
		file.Target = "pipe:[" + min(file.End, strings.TrimPrefix(name, "->")) + "]"
		file.Read, file.Write = fd != 1 && fd != 2, fd != 0
		if !strings.HasPrefix(name, "->") {
			file.Target = "pipe:[" + file.End + "]" // the other end is closed
		}
	case "unix", "sock", "IPv4", "IPv6":
		file.Target = "socket:[" + fields['d'] + "]"
	}
	return file
}
