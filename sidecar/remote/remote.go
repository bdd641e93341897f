// Package remote looks at the target of an ssh task, through the connection that the task
// already has. It opens no other, and leaves nothing on the target.
package remote

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

//go:embed probe.sh
var probe string

// maxOutput is some hundred thousand descriptors' worth.
const maxOutput = 32 << 20

// Sight is what one probe of a connection showed.
type Sight struct {
	at     time.Time
	limit  time.Duration
	silent bool
	err    error // why nothing could be seen
	first  *look
	server *procs.Process
	judge  *verdict.Judge
}

// Probe looks through a ControlMaster's socket at the other end, for at most limit.
func Probe(ctx context.Context, socket string, limit time.Duration) Sight {
	sight := Sight{at: time.Now(), limit: limit}
	if socket == "" {
		sight.err = errors.New("its ssh has no ControlMaster socket, and forkguard opens no connection of its own")
		return sight
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	text, err := run(ctx, socket)
	switch out := parse(text); {
	case out.complete:
		sight.take(out)
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && text == "":
		sight.silent = true
	case ctx.Err() != nil:
		sight.err = fmt.Errorf("it answers, but the probe did not finish within %v", limit)
	case out.probe != 0 && len(out.looks) == 0:
		sight.err = errors.New("it answers, but has no Linux /proc")
	case err != nil:
		sight.err = fmt.Errorf("the connection did not take the probe: %w", err)
	default:
		sight.err = errors.New("it answers, but did not run the probe")
	}
	return sight
}

func (s *Sight) take(out output) {
	server, own := out.looks[0].session(out.probe)
	if server == nil {
		s.err = errors.New("it answers, but its ssh server's processes cannot be seen")
		return
	}
	// The server is often caught passing on the probe's own output. Otherwise it polls.
	for _, look := range out.looks {
		if process := look.processes[server.PID]; process != nil {
			process.State, look.channels[server.PID] = procs.Sleeping, "poll"
		}
	}
	s.first, s.server = out.looks[0], server
	s.judge = verdict.NewJudge(out.looks[0].snapshot(own), out.looks[1].snapshot(own), nil)
}

// Explain says what the command of one of the connection's clients is doing. The
// finding's pids are the target's. An error says why that could not be seen.
func (s Sight) Explain(client Client) (verdict.Finding, error) {
	switch {
	case !client.Alive():
		return verdict.Finding{}, errors.New("its ssh ended meanwhile")
	case s.err != nil:
		return verdict.Finding{}, s.err
	case s.silent:
		return silent(s.limit), nil
	}
	return s.command(s.at.Sub(client.Started())), nil
}

func run(ctx context.Context, socket string) (string, error) {
	// If the master is gone or refuses, ssh would connect by itself: the ProxyCommand makes that fail.
	command := exec.CommandContext(ctx, "ssh", "-F", "/dev/null", "-S", strings.ReplaceAll(socket, "%", "%%"), "-T",
		"-o", "ControlMaster=no", "-o", "ProxyCommand=false", "-o", "BatchMode=yes", "target", "/bin/sh")
	var complaint strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(probe), &complaint
	command.WaitDelay = 100 * time.Millisecond // the master keeps our pipes for as long as the peer is silent
	stdout, writer := io.Pipe()
	command.Stdout = writer
	go func() { writer.CloseWithError(command.Run()) }()
	defer stdout.Close()
	text, err := io.ReadAll(io.LimitReader(stdout, maxOutput))
	if err != nil {
		if first, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n"); first != "" {
			err = errors.New(procs.Printable(strings.TrimSpace(first)))
		}
	}
	return string(text), err
}

func silent(limit time.Duration) verdict.Finding {
	return verdict.Finding{
		Kind: verdict.PeerSilent, Certainty: verdict.Suspected, WaitsOn: "a peer that does not answer",
		Cause:  fmt.Sprintf("the peer does not answer: nothing came back over the task's connection in %v", limit),
		Remedy: "Check the host and the network. Add -o ServerAliveInterval=15 to ssh_args, so that ssh gives such a peer up.",
	}
}

// command takes the age that the task's ssh had when the probe started.
func (s Sight) command(age time.Duration) verdict.Finding {
	commands := s.first.commands(s.server, age)
	if len(commands) == 0 {
		return leftBehind(s.judge.Command(s.server.PID).Finding)
	}
	finding := s.judge.Command(commands[0].PID).Finding
	// That no call's arguments were read is true of every probe; only what it could not see at all is news.
	finding.Evidence = nil
	for _, process := range s.judge.Now.Snapshot.Tree(commands[0].PID) {
		if process.Threads[0].Wait.Call == procs.Unseen {
			finding.Evidence = []string{fmt.Sprintf("what %s (pid %d) waits on is hidden from the login user", procs.Printable(process.Name), process.PID)}
		}
	}
	if finding.Kind == verdict.Waiting && finding.Evidence == nil {
		finding.Cause = "the command is still working: " + finding.Cause
	}
	if len(commands) > 1 {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("the connection has %d sessions, and this one started nearest to the task's ssh", len(commands)))
	}
	return finding
}

// leftBehind is for a session that stays open with no command. Only root can see the server's pipes.
func leftBehind(onServer verdict.Finding) verdict.Finding {
	if onServer.Kind == verdict.LeakedPipe {
		onServer.Evidence = nil
		return onServer
	}
	return verdict.Finding{
		Kind: verdict.LeakedPipe, Certainty: verdict.Suspected, WaitsOn: "output that an orphan holds open",
		Cause:  "the command has exited, but left behind a process that cannot be seen holding its output open",
		Remedy: verdict.OrphanRemedy,
	}
}
