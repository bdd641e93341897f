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

// Jobs finds this machine's async jobs when first asked. Use a new one for each look.
type Jobs struct {
	live map[string]bool // by number; nil if processes may be hidden
	read bool
}

// find looks for the processes first: a job records its result before it ends.
func (j *Jobs) find(statusFile string) verdict.Job {
	job := verdict.Job{ID: filepath.Base(statusFile)}
	if !filepath.IsAbs(statusFile) {
		return job
	}
	if !j.read {
		j.live, j.read = liveJobs(), true
	}
	number, _, _ := strings.Cut(job.ID, ".")
	job.Gone = j.live != nil && !j.live[number] && isUnfinished(statusFile)
	return job
}

// liveJobs takes each job whose wrapper has a live child. A wrapper alone is only the job's
// timer, which lingers for some seconds.
func liveJobs() map[string]bool {
	table, err := procs.ReadTable()
	if err != nil || table.Partial() {
		return nil
	}
	jobs := map[string]bool{}
	for _, entry := range table.All() {
		if !procs.IsPython(entry.Name) && !strings.HasPrefix(entry.Name, "async_wrapper") {
			continue
		}
		script := procs.Script(procs.Arguments(entry.PID))
		if len(script) > 1 && strings.HasPrefix(filepath.Base(script[0]), "async_wrapper") &&
			slices.ContainsFunc(table.Children(entry.PID), procs.Entry.Alive) {
			jobs[script[1]] = true
		}
	}
	return jobs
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
