package view

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/status"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

const (
	refreshEvery = time.Second
	// AnswerWithin covers the grace that a failed task's command is given to end.
	AnswerWithin = 15 * time.Second
)

// Top shows a live run until the user quits or, as it reports, the run ends.
func Top(client plugin.SupervisorClient, first *plugin.RunStatus, alive func() bool) (ended bool, err error) {
	m := &top{client: client, alive: alive, status: first}
	m.choose(0)
	_, err = tea.NewProgram(m).Run()
	return m.ended, err
}

type top struct {
	client        plugin.SupervisorClient
	alive         func() bool
	width, height int

	status *plugin.RunStatus
	stale  string // why the last refresh failed
	ended  bool
	row    int                // the chosen one
	doomed *plugin.TaskStatus // awaits the user's yes; rows move meanwhile, so this is no row number
	said   string
	stacks *stacks
}

type stacks struct {
	title string
	lines []string
	first int
}

type (
	refreshed struct {
		status *plugin.RunStatus
		err    error
	}
	runEnded struct{}
	said     string
)

func (m *top) Init() tea.Cmd { return m.refresh() }

func (m *top) refresh() tea.Cmd {
	return tea.Tick(refreshEvery, func(time.Time) tea.Msg {
		ctx, cancel := context.WithTimeout(context.Background(), 3*refreshEvery)
		defer cancel()
		now, err := m.client.Status(ctx, &plugin.StatusRequest{})
		if err != nil && !m.alive() {
			return runEnded{}
		}
		return refreshed{now, err}
	})
}

func (m *top) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case refreshed:
		m.take(msg)
		return m, m.refresh()
	case runEnded:
		m.ended = true
		return m, tea.Quit
	case said:
		m.said = string(msg)
	case *stacks:
		m.stacks, m.said = msg, ""
	case tea.KeyPressMsg:
		return m, m.press(msg.String())
	}
	return m, nil
}

// take keeps the same task chosen for as long as it is in flight.
func (m *top) take(update refreshed) {
	if m.stale = ""; update.err != nil {
		m.stale = "The sidecar does not answer; these figures are old."
		return
	}
	chosen := m.chosen().GetTask()
	m.status = update.status
	if row := slices.IndexFunc(m.status.GetTasks(), func(t *plugin.TaskStatus) bool { return t.GetTask() == chosen }); row >= 0 {
		m.row = row
	}
	m.choose(m.row)
}

func (m *top) choose(row int) { m.row = max(0, min(row, len(m.status.GetTasks())-1)) }

func (m *top) chosen() *plugin.TaskStatus {
	if tasks := m.status.GetTasks(); m.row < len(tasks) {
		return tasks[m.row]
	}
	return nil
}

func (m *top) press(key string) tea.Cmd {
	m.said = ""
	page := m.bodyHeight()
	const far = 1 << 30
	move := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -far, "end": far}[key]
	switch doomed := m.doomed; {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case doomed != nil:
		if m.doomed = nil; key == "y" || key == "Y" {
			m.said = "Failing the task…"
			return m.fail(doomed)
		}
	case m.stacks != nil && move != 0:
		m.stacks.first = max(0, min(m.stacks.first+move, len(m.stacks.lines)-page))
	case m.stacks != nil:
		m.stacks = nil
	case move != 0:
		m.choose(m.row + move)
	case key == "q" || key == "esc":
		return tea.Quit
	case key == "f":
		m.doomed = m.chosen()
	case key == "c":
		return m.fetchStacks("the controller", m.status.GetControllerPid())
	case (key == "s" || key == "enter") && m.chosen().GetPid() != 0:
		return m.fetchStacks(fmt.Sprintf("%s [%s]", m.chosen().GetHost(), m.chosen().GetName()), m.chosen().GetPid())
	}
	return nil
}

// ask makes a call away from the screen's loop, and shows its error in the last line.
func ask(call func(context.Context) (tea.Msg, error)) tea.Cmd {
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(context.Background(), AnswerWithin)
		defer cancel()
		msg, err := call(ctx)
		if err != nil {
			return said(procs.Printable(status.Convert(err).Message()))
		}
		return msg
	}
}

func (m *top) fail(task *plugin.TaskStatus) tea.Cmd {
	return ask(func(ctx context.Context) (tea.Msg, error) {
		reply, err := m.client.Fail(ctx, &plugin.FailRequest{Host: task.GetHost(), Task: task.GetTask()})
		return said(Failed(task.GetHost(), reply)), err
	})
}

func (m *top) fetchStacks(whose string, pid int32) tea.Cmd {
	m.said = "Asking for stacks…"
	return ask(func(ctx context.Context) (tea.Msg, error) {
		reply, err := m.client.Stacks(ctx, &plugin.StacksRequest{Pid: pid})
		return &stacks{
			title: procs.Printable(fmt.Sprintf("Python stacks of %s, pid %d", whose, pid)),
			lines: printableLines(reply.GetText()),
		}, err
	})
}
