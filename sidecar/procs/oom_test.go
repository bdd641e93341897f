package procs

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"
)

const (
	v1 = "oom_kill_disable 0\nunder_oom 0\noom_kill %d\n"
	v2 = "low 0\nhigh 0\nmax 31\noom 9\noom_kill %d\noom_group_kill 0\n"
)

func TestARiseCountsOnlyWhileItIsRecent(t *testing.T) {
	for name, c := range map[string]struct{ cgroup, file, format string }{
		"v2":           {"0::/user.slice/a:b.scope\n", "user.slice/a:b.scope/memory.events", v2},
		"v2 ancestor":  {"0::/ci/job\n", "ci/memory.events", v2},
		"v2 container": {"0::/\n", "memory.events", v2},
		"v1":           {"5:cpu,cpuacct:/x\n4:memory:/job\n0::/job\n", "memory/job/memory.oom_control", v1},
		"v1 container": {"4:memory:/docker/abc\n", "memory/memory.oom_control", v1},
	} {
		file := &fstest.MapFile{Data: fmt.Appendf(nil, c.format, 7)}
		counter := FindOOMKills(fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}, "sys/fs/cgroup/" + c.file: file})
		now := time.Now()
		old := counter.Poll(now)
		file.Data = fmt.Appendf(nil, c.format, 8)
		if old || !counter.Poll(now) || !counter.Poll(now.Add(time.Second)) || counter.Poll(now.Add(time.Minute)) {
			t.Error(name)
		}
	}
}

func FuzzUnchangedFilesShowNoKill(f *testing.F) {
	f.Add("0::/\n", fmt.Sprintf(v2, 3))
	f.Add("4:memory:/../..\n::\n", "oom_kill_disable 0\nunder_oom 0\n")
	f.Fuzz(func(t *testing.T, cgroup, events string) {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(cgroup)}, "sys/fs/cgroup/memory.events": {Data: []byte(events)}}
		if FindOOMKills(root).Poll(time.Now()) {
			t.Error("a kill was seen")
		}
	})
}
