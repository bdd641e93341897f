package procs

import (
	"encoding/binary"
	"path/filepath"
	"strings"
)

// maxRemotes bounds the sockets whose other end a table remembers.
const maxRemotes = 4096

type remote struct{ address, server string }

// Describe adds what only a message needs to those of pids that are in the snapshot:
// the module that each runs, and the other end of the sockets that it waits on.
func (c *Collector) Describe(pids []int) {
	for _, pid := range pids {
		process := c.Processes[pid]
		if process == nil {
			continue
		}
		if IsPython(process.Name) {
			arguments := Arguments(pid)
			process.Module, process.Piped = ModuleOf(arguments), len(arguments) == 1
		}
		for _, thread := range process.Threads {
			for i, file := range thread.Wait.Files {
				if file.IsSocket() {
					found := c.remoteOf(pid, file.Target)
					thread.Wait.Files[i].Remote, thread.Wait.Files[i].Server = found.address, found.server
				}
			}
		}
	}
}

func (c *Collector) remoteOf(pid int, socket string) remote {
	found, known := c.table.remotes[socket]
	if known {
		return found
	}
	if c.table.remotes == nil || len(c.table.remotes) >= maxRemotes {
		c.table.remotes = map[string]remote{}
	}
	if found = c.findRemote(pid, socket); found != (remote{}) { // it may yet be connected
		c.table.remotes[socket] = found
	}
	return found
}

// IsPython reports whether a program's name is that of a Python interpreter.
func IsPython(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "platform-")
	return strings.HasPrefix(name, "python") || strings.HasPrefix(name, "pypy")
}

// Script returns a Python's command line from its script or module on, or from "-c" on.
func Script(arguments []string) []string {
	if len(arguments) == 0 || !IsPython(filepath.Base(arguments[0])) {
		return nil
	}
	for i := 1; i < len(arguments); i++ {
		switch word := arguments[i]; {
		case word == "-X" || word == "-W":
			i++
		case word == "-c" || !strings.HasPrefix(word, "-"):
			return arguments[i:]
		}
	}
	return nil
}

// ModuleOf returns the name of the Ansible module that a command line runs, or "".
func ModuleOf(arguments []string) string {
	if script := Script(arguments); script != nil {
		if name, found := strings.CutPrefix(filepath.Base(script[0]), "AnsiballZ_"); found {
			return strings.TrimSuffix(name, ".py")
		}
	}
	return ""
}

// parseProcArgs reads macOS's kern.procargs2: the count of arguments, the program's
// path, padding, and then the arguments and the environment, each ended by a zero.
func parseProcArgs(answer []byte) []string {
	if len(answer) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(answer[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(answer)))]
}
