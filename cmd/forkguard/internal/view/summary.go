package view

import (
	"cmp"
	"math"
	"slices"
	"time"

	"forkguard/sidecar/record"
)

// Summary is what `report` says of a run, and the form of its JSON.
type Summary struct {
	Run          record.Header     `json:"run"`
	State        string            `json:"state"`
	EndReason    string            `json:"end_reason,omitempty"`
	Seconds      float64           `json:"seconds"`
	Hosts        int               `json:"hosts"`
	Tasks        int               `json:"tasks"`
	Outcomes     map[string]int    `json:"outcomes"`
	Spawned      int               `json:"spawned"`
	Watched      int               `json:"watched"`
	ForkedFor    map[string]int    `json:"forked_for"`
	Plays        []record.Play     `json:"plays"`
	Slowest      []SlowTask        `json:"slowest_tasks"`
	Failures     []record.Task     `json:"failures"`
	Incidents    []record.Incident `json:"incidents"`
	Fallbacks    []record.Fallback `json:"fallbacks"`
	Restarts     []record.Restart  `json:"restarts"`
	OmittedLines int               `json:"omitted_lines"`
	DamagedLines int               `json:"damaged_lines"`
}

// A run's states.
const (
	stateRunning  = "running"
	stateFinished = "finished"
	stateCutShort = "cut-short"
)

// SlowTask gathers every host's runs of the tasks of one name.
type SlowTask struct {
	Name    string  `json:"name"`
	Action  string  `json:"action"`
	Runs    int     `json:"runs"`
	Median  float64 `json:"median_seconds"`
	Longest float64 `json:"longest_seconds"`
	Host    string  `json:"longest_host"`
}

const slowestShown = 10

// Summarize reduces a record to its figures and its troubles.
func Summarize(run *record.Run) Summary {
	s := Summary{
		Run: run.Header, State: stateCutShort, Outcomes: map[string]int{}, ForkedFor: map[string]int{}, DamagedLines: run.Damaged,
		Plays: listed(run.Plays), Incidents: listed(run.Incidents), Fallbacks: listed(run.Fallbacks),
		Restarts: listed(run.Restarts), Failures: []record.Task{}, Slowest: slowest(run.Tasks),
		Seconds: milliseconds(lastMoment(run) - run.Header.At),
	}
	switch {
	case run.Live:
		s.State = stateRunning
	case run.End == nil:
		s.EndReason = "the record has no end: its sidecar was killed, or its disk failed"
	case run.End.Reason == record.Finished:
		s.State = stateFinished
	default:
		s.EndReason = run.End.Reason
	}
	hosts := map[string]bool{}
	for _, task := range run.Tasks {
		hosts[task.Host] = true
		s.countTask(task)
	}
	s.Hosts = len(hosts)
	for _, omitted := range run.Omitted {
		s.OmittedLines += omitted.Lines
		s.Watched += omitted.Watched
		s.Spawned -= omitted.Watched
		for outcome, n := range omitted.Outcomes {
			s.Outcomes[outcome] += n
			s.Tasks += n
			s.Spawned += n
		}
	}
	return s
}

func (s *Summary) countTask(task record.Task) {
	s.Tasks++
	s.Outcomes[task.Outcome]++
	if task.ForkedFor != "" {
		s.ForkedFor[task.ForkedFor]++
	}
	if task.Watched {
		s.Watched++
	} else if task.PID != 0 {
		s.Spawned++
	}
	if task.Outcome == record.Failed || task.Outcome == record.Unreachable {
		s.Failures = append(s.Failures, task)
	}
}

// listed makes JSON show an empty list as one, and not as null.
func listed[T any](items []T) []T { return append([]T{}, items...) }

func lastMoment(run *record.Run) float64 {
	last := run.Header.At
	if run.Live {
		last = float64(time.Now().UnixMilli()) / 1000
	}
	if run.End != nil {
		last = max(last, run.End.At)
	}
	for _, task := range run.Tasks {
		last = max(last, task.Ended)
	}
	for _, incident := range run.Incidents {
		last = max(last, incident.At)
	}
	return last
}

// milliseconds rounds a length of time, and keeps a wrong clock from making it absurd.
func milliseconds(seconds float64) float64 {
	const decade = 10 * 365 * 24 * 3600
	return math.Round(min(max(seconds, 0), decade)*1000) / 1000
}

func began(task record.Task) float64 { return cmp.Or(task.Started, task.Queued, task.Ended) }

func took(task record.Task) float64 { return milliseconds(task.Ended - began(task)) }

// title is how Ansible heads a task.
func title(name, action string) string { return cmp.Or(name, action) }

func slowest(tasks []record.Task) []SlowTask {
	type group struct {
		SlowTask
		times []float64
	}
	byName := map[[2]string]*group{}
	var groups []*group
	for _, task := range tasks {
		g := byName[[2]string{task.Name, task.Action}]
		if g == nil {
			g = &group{Name: task.Name, Action: task.Action, Host: task.Host}
			byName[[2]string{task.Name, task.Action}] = g
			groups = append(groups, g)
		}
		g.times = append(g.times, took(task))
		if took(task) > g.Longest {
			g.Longest, g.Host = took(task), task.Host
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.Longest, a.Longest) })
	slow := []SlowTask{}
	for _, g := range groups[:min(len(groups), slowestShown)] {
		slices.Sort(g.times)
		g.Runs = len(g.times)
		g.Median = milliseconds((g.times[(g.Runs-1)/2] + g.times[g.Runs/2]) / 2)
		slow = append(slow, g.SlowTask)
	}
	return slow
}
