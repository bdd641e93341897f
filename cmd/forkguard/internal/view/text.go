package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/record"
)

const itemsShown = 10

// Text is the summary for a terminal.
func (s Summary) Text() string {
	verdicts, notices := s.verdictsAndNotices()
	var lines []string
	for _, line := range []string{s.Title() + ": " + s.Ending(), s.Setting(), s.Work(), s.Workers()} {
		lines = append(lines, procs.Printable(line))
	}
	lines = append(lines, section("Failed by forkguard", verdicts, s.incidentLines)...)
	lines = append(lines, section("Other failures, ignored and rescued ones included", s.OtherFailures(), func(t record.Task) []string {
		return []string{fmt.Sprintf("%s %s: %s: %s", s.Since(t.Ended), t.Outcome, t.Host, title(t.Name, t.Action))}
	})...)
	lines = append(lines, section("Notices", notices, s.incidentLines)...)
	lines = append(lines, section("Remarks", s.Remarks(), func(remark string) []string { return []string{remark} })...)
	if len(s.Slowest) > 0 {
		lines = append(lines, "", "Slowest tasks")
		var rows [][]string
		for _, task := range s.Slowest {
			rows = append(rows, []string{
				duration(task.Longest), task.Host, duration(task.Median), humanize.Comma(int64(task.Runs)), title(task.Name, task.Action),
			})
		}
		for _, line := range table([]column{{"LONGEST", true}, {"ON", false}, {"MEDIAN", true}, {"RUNS", true}, {"TASK", false}}, rows, 0) {
			lines = append(lines, "  "+line)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func section[T any](heading string, items []T, describe func(T) []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", heading}
	for _, item := range items[:min(len(items), itemsShown)] {
		for _, line := range describe(item) {
			lines = append(lines, "  "+procs.Printable(line))
		}
	}
	if rest := len(items) - itemsShown; rest > 0 {
		lines = append(lines, fmt.Sprintf("  and %s more, which --json and --html show", humanize.Comma(int64(rest))))
	}
	return lines
}

func (s Summary) incidentLines(incident record.Incident) []string {
	lines := []string{fmt.Sprintf("%s %s: %s", s.Since(incident.At), incident.Kind, subject(incident)), "    " + cause(incident)}
	if incident.Verdict && incident.Remedy != "" {
		lines = append(lines, "    "+incident.Remedy)
	}
	return lines
}

// Records lists the stored runs.
func Records(stored []record.Stored) string {
	var rows [][]string
	for _, one := range stored {
		row := []string{one.RunID, "", "", humanize.IBytes(uint64(one.Bytes)), "(unreadable)"}
		if header, err := one.Header(); err == nil {
			row[1], row[2], row[4] = localTime(header.At), strconv.Itoa(header.ControllerPID), playbooks(header.Playbooks)
		}
		rows = append(rows, row)
	}
	columns := []column{{"RUN", false}, {"STARTED", false}, {"PID", true}, {"SIZE", true}, {"PLAYBOOKS", false}}
	return strings.Join(table(columns, rows, 0), "\n") + "\n"
}
