package view

import (
	"context"
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"google.golang.org/grpc"

	"forkguard/plugin"
)

type failRecorder struct {
	plugin.SupervisorClient
	asked *plugin.FailRequest
}

func (r *failRecorder) Fail(_ context.Context, asked *plugin.FailRequest, _ ...grpc.CallOption) (*plugin.FailReply, error) {
	r.asked = asked
	return &plugin.FailReply{}, nil
}

func inFlight(ids ...uint32) *plugin.RunStatus {
	status := &plugin.RunStatus{Play: "p\x1b[2J"}
	for _, id := range ids {
		status.Tasks = append(status.Tasks, &plugin.TaskStatus{
			Task: id, Pid: 1, Host: fmt.Sprint("h", id), Name: "設定\n" + strings.Repeat("long ", 40), WaitsOn: "\x1b[2J",
		})
	}
	return status
}

func TestOnlyTheTaskThatWasAskedAboutIsFailed(t *testing.T) {
	client := &failRecorder{}
	m := &top{client: client, status: inFlight(1, 2, 3)}
	m.press("down")
	m.take(refreshed{status: inFlight(2, 3)})
	if m.press("f"); m.press("n") != nil {
		t.Fatal("no was taken for yes")
	}
	m.press("f")
	m.take(refreshed{status: inFlight(3)})
	m.press("y")()
	if client.asked.GetHost() != "h2" || client.asked.GetTask() != 2 {
		t.Errorf("asked to fail %v", client.asked)
	}
}

func TestTheScreenFitsAnyTerminal(t *testing.T) {
	for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 30, Height: 6}, {Width: 80, Height: 24}, {Width: 300, Height: 90}} {
		for _, tasks := range []int{0, 1, 200} {
			ids := make([]uint32, tasks)
			for i := range ids {
				ids[i] = uint32(i + 1)
			}
			m := &top{status: inFlight(ids...)}
			m.Update(size)
			m.Update(&stacks{lines: printableLines(strings.Repeat(strings.Repeat("frame ", 30)+"\n", 50))})
			for _, key := range []string{"end", "pgup", "x", "pgdown", "end", "f"} {
				m.press(key)
				screen := m.View().Content
				lines := strings.Split(screen, "\n")
				for _, line := range lines {
					if len(lines) != size.Height || ansi.StringWidth(line) > size.Width || strings.Contains(line, "\x1b[2J") {
						t.Fatalf("%v, %d tasks, after %s: %q", size, tasks, key, screen)
					}
				}
			}
			if screen := m.View().Content; tasks > 0 && size.Height > 9 && !strings.Contains(screen, fmt.Sprint("> h", tasks)) {
				t.Errorf("%v: the chosen row is out of sight:\n%s", size, screen)
			}
		}
	}
}
