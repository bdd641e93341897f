package supervisor

import (
	"forkguard/plugin"
	"forkguard/sidecar/record"
	"forkguard/sidecar/waitgraph"
)

// incident is the record's entry for a verdict or a notice on some tasks, or with
// none, on the controller.
func incident(failed bool, why *plugin.Verdict, graph waitgraph.Diagram, tasks ...*task) record.Incident {
	entry := record.Incident{
		At: unixNow(), Verdict: failed, Kind: why.GetKind(), Certainty: why.GetCertainty(), PID: int(why.GetPid()),
		Message: why.GetMsg(), Evidence: why.GetEvidence(), Waits: why.GetWaits(), Remedy: why.GetRemedy(),
		Plugin: why.GetPlugin(), Stack: why.GetStack(), MayStillBeRunning: why.GetMayStillBeRunning(),
		Graph: record.GraphOf(graph),
	}
	for _, t := range tasks {
		entry.Hosts = append(entry.Hosts, t.GetHost())
	}
	if len(tasks) > 0 {
		entry.Task, entry.TaskName = tasks[0].GetTask(), tasks[0].GetName()
	}
	return entry
}
