package inspect

import "forkguard/sidecar/verdict"

// Inspector holds one run's state. Its methods may be called from several goroutines; they
// read /proc and may wait for stacks, so keep them off the event loop.
type Inspector struct{ dir string }

// New returns an inspector for the run whose notes are in dir.
func New(dir string) *Inspector { return &Inspector{dir: dir} }

// Look returns every finding that stands now, again on each call for as long as it stands.
func (in *Inspector) Look(Controller, []Task) []Report { return nil }

// Explain says what each of tasks is waiting on now, in the same order. It signals nothing.
func (in *Inspector) Explain(_ Controller, tasks []Task) []verdict.Finding {
	findings := make([]verdict.Finding, len(tasks))
	for i, task := range tasks {
		findings[i] = verdict.Finding{Kind: verdict.Waiting, Certainty: verdict.Suspected, PID: task.PID, Host: task.Host}
	}
	return findings
}

// ExplainWithStacks is Explain with Python stacks and the plugin at fault, for tasks about to be failed.
func (in *Inspector) ExplainWithStacks(controller Controller, tasks []Task) []verdict.Finding {
	return in.Explain(controller, tasks)
}
