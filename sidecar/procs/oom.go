package procs

import (
	"io/fs"
	"path/filepath"
	"time"
)

const (
	oomKillsKey = "oom_kill "
	// recentKill allows for a poll that falls between the kill and the news of the death.
	recentKill = 2 * time.Second
)

// OOMKills notices when the cgroup's count of out-of-memory kills rises.
type OOMKills struct {
	root   fs.FS
	file   string // empty where there is no such count
	kills  int
	roseAt time.Time
}

// FindOOMKills locates the count below root, the file system's root.
func FindOOMKills(root fs.FS) *OOMKills {
	for _, dir := range cgroups(root, "memory") {
		for _, name := range []string{"memory.events", "memory.oom_control"} {
			if kills, ok := readNumber(root, filepath.Join(dir, name), oomKillsKey); ok {
				return &OOMKills{root: root, file: filepath.Join(dir, name), kills: kills}
			}
		}
	}
	return &OOMKills{}
}

// Poll reads the count, and reports whether it has just risen. Call it at least
// once a second, so that an old kill is not taken for a new one.
func (c *OOMKills) Poll(now time.Time) bool {
	if c.file == "" {
		return false
	}
	if kills, ok := readNumber(c.root, c.file, oomKillsKey); ok && kills > c.kills {
		c.kills, c.roseAt = kills, now
	}
	return now.Sub(c.roseAt) < recentKill
}
