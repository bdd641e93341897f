package diagnose

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// Distributions add a version, and Nix wraps.
var entryPoint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\.?ansible(-playbook|-console|\.cli\.(playbook|adhoc|console))?(-?[0-9.]+|-wrapped)?$`)
})

// isAnsible reports whether a command line is that of a controller, or of one of its forks.
func isAnsible(arguments []string) bool {
	script := procs.Script(arguments)
	// So `forkguard run` starts a Python that ignores PYTHONPATH, such as pipx's: -c CODE HOOK SCRIPT.
	if len(script) > 3 && script[0] == "-c" && path.Base(script[2]) == "sitecustomize.py" {
		script = script[3:]
	}
	return len(script) > 0 && entryPoint().MatchString(path.Base(script[0]))
}

func isFork(entry procs.Entry) bool {
	arguments := procs.Arguments(entry.PID)
	return len(arguments) > 0 && slices.Equal(arguments, procs.Arguments(entry.Parent))
}

func controllers(entries []procs.Entry) []procs.Entry {
	return slices.DeleteFunc(entries, func(e procs.Entry) bool { return !isAnsible(procs.Arguments(e.PID)) || isFork(e) })
}

// findController takes a controller, one of its workers, a wrapper around one, or 0 for this user's only run.
func findController(table *procs.Table, pid int) (procs.Entry, error) {
	if pid == 0 {
		mine := slices.DeleteFunc(controllers(table.All()), func(e procs.Entry) bool {
			status, err := e.Status()
			return err != nil || status.User != os.Geteuid()
		})
		return only(mine, "this user has no Ansible run; give the PID of another user's")
	}
	entry, found := table.Entry(pid)
	if !found || !entry.Alive() {
		return entry, fmt.Errorf("no such process: %d", pid)
	}
	if !isAnsible(procs.Arguments(pid)) {
		return only(controllers(table.Descendants(pid)), fmt.Sprintf("pid %d (%s) is not Ansible, and runs none", pid, procs.Printable(entry.Name)))
	}
	for isFork(entry) {
		entry, _ = table.Entry(entry.Parent)
	}
	return entry, nil
}

func only(runs []procs.Entry, none string) (procs.Entry, error) {
	switch len(runs) {
	case 0:
		return procs.Entry{}, errors.New(none)
	case 1:
		return runs[0], nil
	}
	var list strings.Builder
	for _, run := range runs {
		fmt.Fprintf(&list, "\n  %-8d %s, running for %v", run.PID, title(run), time.Since(run.Started()).Round(time.Second))
	}
	return procs.Entry{}, fmt.Errorf("%d runs are alive; give the PID of one:%s", len(runs), list.String())
}

// title shows the playbooks alone: other arguments may be secret.
func title(run procs.Entry) string {
	words := []string{run.Name}
	for _, word := range procs.Arguments(run.PID) {
		if extension := path.Ext(word); (extension == ".yml" || extension == ".yaml") && !strings.ContainsAny(word, "=@ ") {
			words = append(words, word)
		}
	}
	return procs.Printable(strings.Join(words, " "))
}

// members finds the run's workers: the controller's forks, and those of a sidecar's template.
func members(table *procs.Table, controller int) map[int]waitgraph.Member {
	found := map[int]waitgraph.Member{controller: {Role: waitgraph.Controller}}
	own := procs.Arguments(controller)
	for _, child := range table.Children(controller) {
		arguments := procs.Arguments(child.PID)
		if slices.Equal(arguments, own) {
			found[child.PID] = waitgraph.Member{Role: waitgraph.Worker}
		} else if child.Name == "forkguard" && len(arguments) > 1 && arguments[1] == "sidecar" {
			found[child.PID] = waitgraph.Member{Role: waitgraph.Sidecar}
			found[controller] = waitgraph.Member{Role: waitgraph.Controller, Guarded: true, Busy: true}
			for _, template := range table.Children(child.PID) {
				for _, worker := range table.Children(template.PID) {
					found[worker.PID] = waitgraph.Member{Role: waitgraph.Worker}
				}
			}
		}
	}
	return found
}
