package diagnose

import (
	"slices"
	"strconv"
	"strings"

	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// freeingCommand returns the command that would end the wait, and what else it would do.
func freeingCommand(graph *waitgraph.Graph, finding verdict.Finding, guarded bool) (command, effect string) {
	culprits := finding.Culprits
	among := func(role waitgraph.Role) bool {
		return slices.ContainsFunc(culprits, func(pid int) bool { return graph.Vertices[pid] != nil && graph.Vertices[pid].Role == role })
	}
	switch {
	case len(culprits) == 0:
		return "", ""
	case finding.Kind == verdict.WorkerStopped:
		return kill("-CONT ", culprits...), "the task goes on"
	case finding.Kind == verdict.OutputBlocked:
		return kill("", culprits...), "the rest of the output is lost, so prefer to let the reader read"
	case finding.Kind == verdict.ExitBlocked:
		return kill("-KILL ", culprits...), "every task is done, but the exit status is lost"
	case among(waitgraph.Controller):
		return kill("-KILL ", culprits...), "this ends the run"
	case among(waitgraph.Worker) && guarded:
		return kill("-KILL ", culprits...), "that host's task fails, and the run goes on"
	case among(waitgraph.Worker):
		// Not TERM: from 2.19 that is handled in Python, which a thread in a native lock never gets to.
		return kill("-KILL ", culprits...), "unguarded, Ansible then as a rule aborts the run with \"A worker was found in a dead state\""
	}
	return kill("", culprits...), "the run goes on without it"
}

func kill(option string, pids ...int) string {
	words := make([]string, len(pids))
	for i, pid := range pids {
		words[i] = strconv.Itoa(pid)
	}
	return "kill " + option + strings.Join(words, " ")
}
