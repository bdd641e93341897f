package procs

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestSpareProcesses(t *testing.T) {
	machine := func(cgroup string) fstest.MapFS {
		root := fstest.MapFS{}
		for name, text := range map[string]string{
			"proc/self/cgroup":                    cgroup,
			"proc/loadavg":                        "0.1 0.2 0.3 2/500 99\n",
			"proc/7/status":                       "Name:\tsh\nUid:\t1000\t0\t0\t0\nThreads:\t12\n",
			"proc/8/status":                       "Name:\tsh\nUid:\t1001\t1000\t0\t0\nThreads:\t30\n",
			"sys/fs/cgroup/ci/pids.max":           "200\n",
			"sys/fs/cgroup/ci/pids.current":       "50\n",
			"sys/fs/cgroup/ci/job/pids.max":       "max\n",
			"sys/fs/cgroup/pids/old/pids.max":     "10\n",
			"sys/fs/cgroup/pids/old/pids.current": "11\n",
		} {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		return root
	}
	for name, c := range map[string]struct {
		cgroup    string
		uid       int
		userLimit uint64
		want      int
	}{
		"no limit":       {"0::/\n", 1000, math.MaxUint64, PlentyOfProcesses},
		"a tight one":    {"0::/\n", 1000, 100, 88},
		"a loose one":    {"0::/\n", 1000, 60_000, 59_500},
		"root is exempt": {"0::/\n", 0, 100, PlentyOfProcesses},
		"v2 ancestor":    {"0::/ci/job\n", 0, 100, 150},
		"v1, exceeded":   {"3:pids:/old\n", 1000, 100, 0},
	} {
		if got := SpareProcesses(machine(c.cgroup), c.uid, c.userLimit); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
