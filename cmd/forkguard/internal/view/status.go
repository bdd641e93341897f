package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

// Status is a live run as a plain table.
func Status(status *plugin.RunStatus) string {
	lines := statusHeading(status)
	if line := controllerLine(status); line != "" {
		lines = append(lines, line)
	}
	lines = append(lines, "")
	return strings.Join(append(lines, taskTable(status.GetTasks(), 0)...), "\n") + "\n"
}

func statusHeading(status *plugin.RunStatus) []string {
	finished := 0
	for _, n := range status.GetOutcomes() {
		finished += int(n)
	}
	progress := count(finished, "task") + " done"
	if finished > 0 {
		progress += " (" + tally(status.GetOutcomes()) + ")"
	}
	return []string{
		procs.Printable(fmt.Sprintf("%s, pid %d, mode %s, running for %s",
			playbooks(status.GetPlaybooks()), status.GetControllerPid(), status.GetMode(), duration(status.GetElapsed()))),
		procs.Printable(fmt.Sprintf("PLAY [%s] on %s, TASK [%s]", status.GetPlay(), count(int(status.GetHosts()), "host"), status.GetTask())),
		fmt.Sprintf("%s, %d in flight, %s", progress, len(status.GetTasks()), count(int(status.GetIdleWorkers()), "idle worker")),
	}
}

// controllerLine is empty unless the controller itself is what the run waits for.
func controllerLine(status *plugin.RunStatus) string {
	if status.GetControllerKind() == "" {
		return ""
	}
	return procs.Printable(fmt.Sprintf("Controller: %s: %s", status.GetControllerKind(), status.GetControllerWaitsOn()))
}

func taskTable(tasks []*plugin.TaskStatus, width int) []string {
	rows := make([][]string, len(tasks))
	for i, task := range tasks {
		rows[i] = []string{task.GetHost(), task.GetName(), "-", duration(task.GetElapsed()), "-", "-", waitsOn(task)}
		if task.GetPid() != 0 {
			rows[i][2] = strconv.Itoa(int(task.GetPid()))
			rows[i][4] = fmt.Sprintf("%.0f%%", task.GetCpuPercent())
			rows[i][5] = humanize.IBytes(task.GetMemoryBytes())
		}
	}
	return table([]column{
		{"HOST", false}, {"TASK", false}, {"PID", true}, {"TIME", true}, {"CPU", true}, {"MEMORY", true}, {"WAITS ON", false},
	}, rows, width)
}

// troubled is true of a task with a finding worse than being slow.
func troubled(task *plugin.TaskStatus) bool {
	return task.GetKind() != "" && task.GetKind() != "waiting"
}

func waitsOn(task *plugin.TaskStatus) string {
	switch {
	case troubled(task):
		return task.GetKind() + ": " + task.GetWaitsOn()
	case task.GetPid() == 0:
		return cmp.Or(task.GetWaitsOn(), "a free worker")
	}
	return task.GetWaitsOn()
}

// LiveRuns lists runs for the user to choose from. One that did not answer has only its pid.
func LiveRuns(runs []*plugin.RunStatus) string {
	rows := make([][]string, len(runs))
	for i, run := range runs {
		rows[i] = []string{strconv.Itoa(int(run.GetControllerPid())), "-", "(no answer)", ""}
		if run.GetRunId() != "" {
			rows[i][1], rows[i][2], rows[i][3] = duration(run.GetElapsed()), playbooks(run.GetPlaybooks()), run.GetTask()
		}
	}
	return strings.Join(table([]column{{"PID", true}, {"TIME", true}, {"PLAYBOOKS", false}, {"TASK", false}}, rows, 0), "\n")
}

// Failed says what `fail` did.
func Failed(host string, reply *plugin.FailReply) string {
	said := fmt.Sprintf("Failed the task [%s] on %s.", reply.GetTaskName(), host)
	if why := reply.GetNotKilled(); why != "" {
		said += " Its command was not ended: " + why + "."
	} else if reply.GetVerdict().GetMayStillBeRunning() {
		said += " Its command was out of reach and may still be running."
	}
	return procs.Printable(said)
}
