package lifetime

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"forkguard/sidecar/procs"
)

// requestGrace lets a persistent connection find out by itself that its client has gone.
const requestGrace = 300 * time.Millisecond

// connectionPrograms keep a persistent connection, such as network_cli's, between tasks.
var connectionPrograms = []string{"ansible-connection", "ansible_connection_cli_stub.py"}

// endDesertedConnections ends the run's persistent connections that are still busy with a request of a process
// that has gone. Each serves one client at a time, so the host's next task would wait behind that request.
func (k *killList) endDesertedConnections() (ended []procs.Status) {
	if procs.Blind() {
		return nil
	}
	k.refresh()
	deadline := time.Now().Add(requestGrace)
	for _, entry := range k.table.All() {
		if !procs.IsPython(entry.Name) || !keepsConnectionFor(procs.Arguments(entry.PID), k.controller.PID) {
			continue
		}
		process, err := Hold(entry.ID)
		if err != nil {
			continue
		}
		socket := procs.DesertedAt(entry.PID)
		for ; socket != "" && time.Now().Before(deadline); socket = procs.DesertedAt(entry.PID) {
			time.Sleep(awaitPoll)
		}
		// Not SIGTERM, after which it would log out over the connection that is stuck.
		if socket != "" && process.Signal(syscall.SIGKILL) == nil {
			_ = os.Remove(socket) // Ansible opens a new connection only if this is missing
			process.Await(time.Now().Add(killGrace))
			ended = append(ended, process.Opened)
		}
		process.Close()
	}
	return ended
}

// keepsConnectionFor recognises `PYTHON PROGRAM [-v...] CONTROLLER TASK`.
func keepsConnectionFor(arguments []string, controller int) bool {
	return len(arguments) >= 4 && slices.Contains(connectionPrograms, filepath.Base(arguments[1])) &&
		arguments[len(arguments)-2] == strconv.Itoa(controller)
}
