// Package oom reads the count of out-of-memory kills in this process's cgroup,
// which is also the controller's and the workers'.
package oom

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// recently allows for a poll that falls between the kill and the news of the death.
const recently = 2 * time.Second

// Counter notices when the count rises.
type Counter struct {
	root   fs.FS
	file   string // empty where there is no such count
	kills  uint64
	roseAt time.Time
}

// Find locates the count below root, the file system's root.
func Find(root fs.FS) *Counter {
	for _, file := range candidates(root) {
		if kills, ok := read(root, file); ok {
			return &Counter{root: root, file: file, kills: kills}
		}
	}
	return &Counter{}
}

// Poll reads the count, and reports whether it has just risen. Call it about once
// a second, so that an old kill is not taken for a new one.
func (c *Counter) Poll(now time.Time) bool {
	if c.file == "" {
		return false
	}
	if kills, ok := read(c.root, c.file); ok && kills > c.kills {
		c.kills, c.roseAt = kills, now
	}
	return now.Sub(c.roseAt) < recently
}

// candidates lists the files from our cgroup up: the memory controller may be on
// only for an ancestor, and a container may have its own cgroup mounted as the top.
func candidates(root fs.FS) (files []string) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		var mount, name string
		switch {
		case len(fields) < 3:
			continue
		case fields[1] == "":
			mount, name = "sys/fs/cgroup", "memory.events"
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			mount, name = "sys/fs/cgroup/memory", "memory.oom_control"
		default:
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			files = append(files, path.Join(mount, group, name))
			if group == "/" {
				break
			}
		}
	}
	return files
}

func read(root fs.FS, file string) (kills uint64, ok bool) {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if count, found := strings.CutPrefix(line, "oom_kill "); found {
			kills, err := strconv.ParseUint(strings.TrimSpace(count), 10, 64)
			return kills, err == nil
		}
	}
	return 0, false
}
