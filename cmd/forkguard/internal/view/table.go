// Package view renders records and live runs for people: as text, a page or a terminal screen.
// Names come from playbooks and inventories, so every rendering escapes them.
package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"forkguard/sidecar/procs"
)

const (
	columnGap = "  "
	// One endless name must not push every other row's columns out of sight.
	widestColumn = 100
	narrowest    = 6
)

type column struct {
	title  string
	number bool // aligned right, and never cut
}

// table lays out a title line and the rows, cutting the widest text columns to
// fit a width. With a width of 0 it cuts nothing.
func table(columns []column, rows [][]string, width int) []string {
	cells := [][]string{make([]string, len(columns))}
	widths := make([]int, len(columns))
	for i, c := range columns {
		cells[0][i], widths[i] = c.title, len(c.title)
	}
	for _, row := range rows {
		safe := make([]string, len(row))
		for i, cell := range row {
			safe[i] = procs.Printable(cell)
			widths[i] = max(widths[i], min(ansi.StringWidth(safe[i]), widestColumn))
		}
		cells = append(cells, safe)
	}
	if width > 0 {
		shrink(columns, widths, width)
	}
	lines := make([]string, len(cells))
	for n, row := range cells {
		for i, cell := range row {
			if width > 0 {
				cell = ansi.Truncate(cell, widths[i], "…")
			}
			padding := strings.Repeat(" ", max(0, widths[i]-ansi.StringWidth(cell)))
			if row[i] = cell + padding; columns[i].number {
				row[i] = padding + cell
			}
		}
		lines[n] = strings.TrimRight(strings.Join(row, columnGap), " ")
	}
	return lines
}

func shrink(columns []column, widths []int, width int) {
	excess := len(columnGap)*(len(columns)-1) - width
	for _, w := range widths {
		excess += w
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, w := range widths {
			if !columns[i].number && w > narrowest && (widest < 0 || w > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

// duration shows seconds with the precision that matters at their size.
func duration(seconds float64) string {
	switch whole := int64(seconds); {
	case math.Round(seconds*1000) < 1000:
		return fmt.Sprintf("%.0fms", max(seconds, 0)*1000)
	case seconds < 60:
		return fmt.Sprintf("%.1fs", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

var outcomeOrder = []string{"ok", "changed", "skipped", "failed", "unreachable", "cancelled"}

// tally lists the outcomes that occurred, in the order of Ansible's recap.
func tally[N int | uint32](outcomes map[string]N) string {
	var parts, others []string
	for outcome := range outcomes {
		if !slices.Contains(outcomeOrder, outcome) {
			others = append(others, outcome)
		}
	}
	slices.Sort(others)
	for _, outcome := range slices.Concat(outcomeOrder, others) {
		if n := outcomes[outcome]; n > 0 {
			parts = append(parts, humanize.Comma(int64(n))+" "+procs.Printable(outcome))
		}
	}
	return strings.Join(parts, ", ")
}

// few names the first of a list, and counts the rest.
func few(names []string) string {
	const shown = 3
	if len(names) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// printableLines escapes a text that is meant to have several lines.
func printableLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, procs.Printable(strings.TrimSuffix(line, "\n")))
	}
	return lines
}
