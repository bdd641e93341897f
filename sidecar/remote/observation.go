package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"forkguard/sidecar/verdict"
)

// Observation is what a look showed of one client's command. Its pids are those of the machine that runs the command.
type Observation struct {
	verdict.CommandFinding
	Err       error // why nothing could be seen
	client    Client
	socket    os.FileInfo // of a connection that does not answer
	processes []string    // the command's, as PID:START, if it is known beyond doubt
}

// Over returns the local finding on a task, with what the look adds to it.
func (s Observation) Over(local verdict.Finding) verdict.Finding {
	switch {
	case local.Kind != verdict.Waiting || s.client.PID == 0 || errors.Is(s.Err, errEnded):
		return local
	case s.client.local() && (s.Err != nil || s.Kind == verdict.Waiting || s.Kind == verdict.LeakedPipe):
		local.Cause += s.Guess
		return local // which knows more of these
	case s.Err != nil:
		local.Cause += "; the target was not seen: " + s.Err.Error()
		return local
	}
	merged := local
	merged.Peer = ""
	merged.Kind, merged.Certainty, merged.Cause, merged.WaitsOn, merged.Remedy = s.Kind, s.Certainty, s.Cause, s.WaitsOn, s.Remedy
	merged.Evidence = slices.Concat(local.Evidence, s.Evidence)
	if !s.client.local() && !s.Unanswered() {
		merged.Cause = "on the target, " + s.Cause
		merged.Waits = slices.Clone(local.Waits)
		for _, line := range s.Waits {
			merged.Waits = append(merged.Waits, "on the target, "+line)
		}
	}
	if local.Progress != "" {
		merged.Cause = "at " + local.Progress + ", " + merged.Cause
	}
	return merged
}

// Topic differs between observations of one kind that each deserve a notice.
func (s Observation) Topic() string {
	if !s.OnTarget() || errors.Is(s.Err, errEnded) {
		return ""
	}
	return fmt.Sprintln(s.Gist, s.Err)
}

// Unanswered reports whether the task's ControlMaster, or the peer behind it, did not answer.
func (s Observation) Unanswered() bool {
	return s.Kind == verdict.PeerSilent || s.Kind == verdict.MasterFrozen
}

// Disconnect takes the socket of a connection that does not answer out of the way, so that the host's next ssh makes
// a new one. The master is not signalled, and any session that it still carries goes on.
func (s Observation) Disconnect() bool {
	now, err := os.Lstat(s.client.Socket)
	return err == nil && s.socket != nil && now.Mode().Type() == os.ModeSocket && os.SameFile(now, s.socket) && os.Remove(s.client.Socket) == nil
}

// OnTarget reports whether the observation is of an ssh task.
func (s Observation) OnTarget() bool { return !s.client.local() }

// Kill ends the command that was seen on the target, with the task's own privilege.
func (s Observation) Kill(ctx context.Context) error {
	switch {
	case s.Err != nil:
		return fmt.Errorf("the target was not seen: %w", s.Err)
	case s.Unanswered():
		return errors.New("the connection does not answer")
	case s.Gist == verdict.Exited:
		return errors.New("it had exited, and what it left behind is not ended")
	case len(s.processes) == 0:
		return errors.New("it could not be told from another host's command on the same connection")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, err := dialMaster(ctx, s.client.Socket)
	if err != nil {
		return err
	}
	script := fmt.Sprintf("doomed='%s'\n%s%s", strings.Join(s.processes, " "), familyScript, killScript)
	output, err := m.start(ctx, commandLine(script, s.client.sudoUser))
	if err != nil {
		return err
	}
	for lines := bufio.NewScanner(io.LimitReader(output, maxGreeting)); lines.Scan(); {
		if survivors, found := strings.CutPrefix(lines.Text(), "@survivors "); found && survivors == "" {
			return nil
		} else if found {
			pid, _, _ := strings.Cut(survivors, ":")
			return fmt.Errorf("pid %d there belongs to another user, or outlasted SIGKILL", integer(pid))
		}
	}
	return errors.New("the target did not confirm it")
}
