package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"forkguard/sidecar/record"
)

// The text and the page say the same things; the methods are exported for the page's template.

// Title names the run.
func (s Summary) Title() string { return playbooks(s.Run.Playbooks) }

func playbooks(names []string) string { return cmp.Or(few(names), "ad hoc") }

func localTime(at float64) string { return time.Unix(int64(at), 0).Format("2006-01-02 15:04:05 MST") }

// Ending says how far the run got.
func (s Summary) Ending() string {
	switch s.State {
	case stateRunning:
		return "running for " + duration(s.Seconds)
	case stateFinished:
		return "finished in " + duration(s.Seconds)
	}
	return fmt.Sprintf("cut short after %s (%s)", duration(s.Seconds), s.EndReason)
}

// Setting says when and on what it ran.
func (s Summary) Setting() string {
	return fmt.Sprintf("Run %s, started %s, on Ansible %s and Python %s",
		s.Run.RunID, localTime(s.Run.At), s.Run.Ansible, s.Run.Python)
}

// Work counts the tasks.
func (s Summary) Work() string {
	if s.Tasks == 0 {
		return "No task has finished"
	}
	return fmt.Sprintf("%s on %s: %s", count(s.Tasks, "task"), count(s.Hosts, "host"), tally(s.Outcomes))
}

// Workers says how the tasks were guarded.
func (s Summary) Workers() string {
	return fmt.Sprintf("Mode %s: %s spawned, %s forked",
		s.Run.Mode, humanize.Comma(int64(s.Spawned)), humanize.Comma(int64(s.Watched)))
}

// Since gives a moment as an offset into the run.
func (s Summary) Since(at float64) string { return "+" + duration(milliseconds(at-s.Run.At)) }

// Remarks are what happened to forkguard itself, or to the record.
func (s Summary) Remarks() (remarks []string) {
	commonestFirst := func(a, b string) int { return cmp.Or(s.ForkedFor[b]-s.ForkedFor[a], cmp.Compare(a, b)) }
	for _, reason := range slices.SortedFunc(maps.Keys(s.ForkedFor), commonestFirst) {
		remarks = append(remarks, fmt.Sprintf("%s forked: %s", count(s.ForkedFor[reason], "task"), reason))
	}
	for _, fallback := range s.Fallbacks {
		remarks = append(remarks, fmt.Sprintf("%s %s: %s", s.Since(fallback.At), fallback.Kind, fallback.Reason))
	}
	for _, restart := range s.Restarts {
		remarks = append(remarks, fmt.Sprintf("%s the sidecar was replaced: %s", s.Since(restart.At), restart.Reason))
	}
	if s.OmittedLines > 0 {
		remarks = append(remarks, fmt.Sprintf("The record had no room for %s; their tasks are only counted.", count(s.OmittedLines, "line")))
	}
	if s.DamagedLines > 0 {
		remarks = append(remarks, fmt.Sprintf("Skipped %s of the record.", count(s.DamagedLines, "damaged line")))
	}
	return remarks
}

// subject says whom an incident is about.
func subject(incident record.Incident) string {
	who := cmp.Or(few(incident.Hosts), "controller")
	if incident.TaskName != "" {
		who += ": " + incident.TaskName
	}
	return who
}

// cause is an incident's message without the kind that it starts with.
func cause(incident record.Incident) string {
	return strings.TrimPrefix(incident.Message, incident.Kind+": ")
}

func (s Summary) verdictsAndNotices() (verdicts, notices []record.Incident) {
	verdicts = slices.DeleteFunc(slices.Clone(s.Incidents), func(i record.Incident) bool { return !i.Verdict })
	notices = slices.DeleteFunc(slices.Clone(s.Incidents), func(i record.Incident) bool { return i.Verdict })
	return verdicts, notices
}

// OtherFailures are the tasks that failed without a verdict.
func (s Summary) OtherFailures() []record.Task {
	judged := map[uint32]bool{}
	for _, incident := range s.Incidents {
		if incident.Verdict {
			judged[incident.Task] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Failures), func(task record.Task) bool { return judged[task.ID] })
}
