package inspect

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// unfinished matches the whole of what Ansible's async wrapper writes when a job starts.
var unfinished = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{"started": (1|true), "finished": (0|false), "ansible_job_id": "[^"]*"\}$`)
})

// findJob looks for the processes first: a job records its result before it ends.
func (s *survey) findJob(statusFile string) verdict.Job {
	job := verdict.Job{ID: filepath.Base(statusFile)}
	if filepath.IsAbs(statusFile) && !s.Partial {
		number, _, _ := strings.Cut(job.ID, ".")
		job.Gone = !s.liveJobs()[number] && isUnfinished(statusFile)
	}
	return job
}

// liveJobs returns the number of each job whose wrapper has a live child. A wrapper
// alone is only the job's timer, which lingers for some seconds.
func (s *survey) liveJobs() map[string]bool {
	if s.jobs != nil {
		return s.jobs
	}
	s.jobs = map[string]bool{}
	table, err := procs.ReadTable() // a wrapper may be newer than the snapshot
	if err != nil {
		table = s.table
	}
	for _, entry := range table.All() {
		if !procs.IsPython(entry.Name) && !strings.HasPrefix(entry.Name, "async_wrapper") {
			continue
		}
		script := procs.Script(procs.Arguments(entry.PID))
		if len(script) > 1 && strings.HasPrefix(filepath.Base(script[0]), "async_wrapper") &&
			slices.ContainsFunc(table.Children(entry.PID), procs.Entry.Alive) {
			s.jobs[script[1]] = true
		}
	}
	return s.jobs
}

// isUnfinished reads too little to take in a result.
func isUnfinished(statusFile string) bool {
	file, err := os.Open(statusFile)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 100))
	return unfinished().Match(start)
}
