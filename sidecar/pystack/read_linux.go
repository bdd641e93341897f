package pystack

import (
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/procfs"

	"forkguard/sidecar/procs"
)

// versioned matches the interpreter, its library, or one of its extension modules.
var versioned = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:python3\.|\.cpython-3)(\d+)[^/]*$`) })

// Read looks at a process. That takes the same rights as reading its system calls.
func Read(pid int) (Sight, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Sight{}, err
	}
	mappings, err := process.ProcMaps()
	if err != nil {
		return Sight{}, err
	}
	var stack span
	var writable []span
	minor := 0
	for _, mapping := range mappings {
		whole := span{uint64(mapping.StartAddr), uint64(mapping.EndAddr)}
		switch {
		case mapping.Pathname == "[stack]":
			stack = whole
		case mapping.Perms.Write && mapping.Perms.Private:
			writable = append(writable, whole)
		case mapping.Perms.Execute && minor == 0:
			if match := versioned().FindStringSubmatch(mapping.Pathname); match != nil {
				minor, _ = strconv.Atoi(match[1])
			}
		}
	}
	known := slices.IndexFunc(layouts, func(l layout) bool { return l.minor == minor })
	if known < 0 {
		return Sight{}, ErrUnknown
	}
	file, err := procs.OpenMemory(pid)
	if err != nil {
		return Sight{}, err
	}
	defer file.Close()
	m := &memory{ReaderAt: file, layout: layouts[known], types: map[uint64]string{}, codes: map[uint64]*code{}}
	threads := m.findThreads(stack, writable)
	if threads == nil {
		return Sight{}, ErrUnknown
	}
	return m.sight(threads), nil
}
