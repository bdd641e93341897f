package view

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"forkguard/sidecar/procs"
)

// Bubble Tea drops colours under NO_COLOR, so nothing is said by colour alone.
func bold(text string) string    { return ansi.Style{}.Bold().Styled(text) }
func faint(text string) string   { return ansi.Style{}.Faint().Styled(text) }
func reverse(text string) string { return ansi.Style{}.Reverse(true).Styled(text) }
func red(text string) string     { return ansi.Style{}.ForegroundColor(ansi.Red).Styled(text) }

// bodyHeight leaves room for the heading, a gap, the titles, the detail and the keys.
func (m *top) bodyHeight() int { return max(1, m.height-8) }

// View draws the whole screen.
func (m *top) View() tea.View {
	lines := statusHeading(m.status)
	lines[0] = bold(lines[0])
	lines = append(lines, red(cmp.Or(m.stale, controllerLine(m.status))))
	if m.stacks != nil {
		lines = append(lines, m.stackLines()...)
	} else {
		lines = append(lines, m.taskLines()...)
	}
	// The last line matters most, since it may hold a question.
	lines = append(lines, make([]string, max(0, m.height-len(lines)))...)[:max(0, m.height-1)]
	lines = append(lines, m.lastLine())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	screen := tea.NewView(strings.Join(lines, "\n"))
	screen.AltScreen = true
	return screen
}

func (m *top) taskLines() []string {
	tasks := m.status.GetTasks()
	if len(tasks) == 0 {
		return []string{"No task is in flight."}
	}
	rows := taskTable(tasks, max(m.width-2, 1))
	lines := []string{bold("  " + rows[0])}
	first := m.row - m.row%m.bodyHeight()
	for i := first; i < min(len(tasks), first+m.bodyHeight()); i++ {
		line := "  " + rows[i+1]
		if i == m.row {
			line = "> " + rows[i+1]
			line = reverse(line + strings.Repeat(" ", max(0, m.width-ansi.StringWidth(line))))
		}
		if troubled(tasks[i]) {
			line = red(line)
		}
		lines = append(lines, line)
	}
	// A narrow table cuts what the user came to read, so the chosen row is spelled out.
	chosen := m.chosen()
	detail := fmt.Sprintf("%d/%d %s [%s] %s", m.row+1, len(tasks), chosen.GetHost(), chosen.GetName(), waitsOn(chosen))
	lines = append(lines, make([]string, m.bodyHeight()+1-len(lines))...)
	return append(lines, strings.Split(ansi.Wrap(procs.Printable(detail), m.width, ""), "\n")...)
}

func (m *top) stackLines() []string {
	lines := []string{bold(m.stacks.title)}
	for _, line := range m.stacks.lines[m.stacks.first:min(len(m.stacks.lines), m.stacks.first+m.bodyHeight())] {
		// A frame's end, with its file's name and its function, says more than the start of its path.
		if excess := ansi.StringWidth(line) - m.width; excess > 0 {
			line = ansi.TruncateLeft(line, excess+3, "  …")
		}
		lines = append(lines, line)
	}
	return lines
}

func (m *top) lastLine() string {
	switch {
	case m.doomed != nil:
		const keys = "? y/n"
		question := procs.Printable(fmt.Sprintf("Fail on %s the task [%s]", m.doomed.GetHost(), m.doomed.GetName()))
		return red(bold(ansi.Truncate(question, m.width-len(keys), "…") + keys))
	case m.stacks != nil:
		return faint("↑↓ scroll   any other key: back")
	}
	return cmp.Or(m.said, faint("↑↓ choose   s stacks   c controller's stacks   f fail this task   q quit"))
}
