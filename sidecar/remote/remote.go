// Package remote looks at the machine on which a task's command runs: through the connection that an
// ssh task already has, or here. It opens no other connection, and leaves nothing on a target.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	// maxLooks bounds the looks that are under way at once.
	maxLooks = 64
	// patience is how long a master or a peer may be silent before that is said. The look goes on.
	patience = 1500 * time.Millisecond
)

var (
	errEnded      = errors.New("its command ended meanwhile")
	errNotPOSIX   = errors.New("its command is not known to be for a POSIX shell, so it was sent nothing")
	errSpared     = errors.New("look_at_target is off for it, or it has no POSIX shell")
	errUnfinished = errors.New("it answers, but a new shell there did not finish the probe: check its login scripts, home folder and load")
	errElsewhere  = errors.New("its ssh does not go through the ControlMaster")

	slots = make(chan struct{}, maxLooks)
)

// Request asks for a look at one client's command.
type Request struct {
	Client
	Spare bool // send its host nothing
	// Tell gets the observation. Before the final one it may get word that the connection is silent so far.
	Tell func(observation Observation, final bool)
}

// Look serves the requests within limit, with one probe for all that share a connection and a privilege.
func Look(ctx context.Context, table *procs.Table, requests []Request, limit time.Duration) {
	serve(ctx, findMasters(table), requests, limit)
}

func serve(ctx context.Context, masters masters, requests []Request, limit time.Duration) {
	groups := map[string]*look{}
	for _, request := range requests {
		key := "here"
		if !request.local() {
			if request.Socket == "" {
				request.Socket = masters.socketOf(request.Client)
			}
			key = fmt.Sprintln(request.Socket, request.sudoUser, request.Spare, request.posix, request.job)
		}
		if groups[key] == nil {
			groups[key] = &look{masters: masters}
		}
		groups[key].requests = append(groups[key].requests, request)
	}
	var group sync.WaitGroup
	for _, l := range groups {
		group.Go(func() { l.run(ctx, limit) })
	}
	group.Wait()
}

// look is one probe, for requests that are alike.
type look struct {
	requests []Request
	masters  masters
	socket   os.FileInfo
	reached  atomic.Int32
}

// How far a look has got.
const (
	nowhere int32 = iota
	atMaster
	atShell
)

func (l *look) run(ctx context.Context, limit time.Duration) {
	slots <- struct{}{}
	release := sync.OnceFunc(func() { <-slots })
	defer release()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l.socket, _ = os.Lstat(l.requests[0].Socket)

	var explain func(Client) Observation
	done := make(chan struct{})
	go func() {
		defer close(done)
		explain = l.fetch(ctx)
	}()
	select {
	case <-done:
	case <-time.After(patience):
		if l.reached.Load() != atShell {
			release() // silent hosts cost nothing, and must not keep the others waiting
			l.tell(l.silence(patience), false)
		}
		<-done
	}
	if explain == nil {
		explain = l.silence(limit)
	}
	l.tell(explain, true)
}

func (l *look) tell(explain func(Client) Observation, final bool) {
	for _, request := range l.requests {
		observation := Observation{Err: errEnded}
		if request.Alive() {
			observation = explain(request.Client)
		}
		observation.client = request.Client
		request.Tell(observation, final)
	}
}

// fetch returns nil if the time ran out.
func (l *look) fetch(ctx context.Context) func(Client) Observation {
	output, clients, err := l.start(ctx)
	var seen *scene
	if err == nil {
		l.reached.Store(atShell)
		var a *answer
		if a, err = parse(output); err == nil {
			seen, err = newScene(a, clients)
		}
	}
	if err != nil && ctx.Err() != nil {
		return nil
	}
	return func(client Client) Observation {
		switch {
		case err != nil:
			return Observation{Err: err}
		case !slices.Contains(clients, client):
			return Observation{Err: errElsewhere}
		}
		return seen.explain(client)
	}
}

// start runs the probe, and returns its output with the clients that it can speak for.
func (l *look) start(ctx context.Context) (io.Reader, []Client, error) {
	first := l.requests[0]
	if first.local() {
		return l.startHere(ctx)
	}
	m, err := dialMaster(ctx, first.Socket)
	if err != nil {
		return nil, nil, err
	}
	l.reached.Store(atMaster)
	var clients []Client
	var oldest time.Duration
	for _, request := range l.requests {
		if request.job != "" || carries(m.pid, request.Client) {
			clients, oldest = append(clients, request.Client), max(oldest, time.Since(request.Started()))
		}
	}
	switch {
	case first.Spare:
		return nil, nil, errSpared
	case !first.posix:
		return nil, nil, errNotPOSIX
	case len(clients) == 0:
		return nil, nil, errElsewhere
	}
	output, err := m.start(ctx, commandLine(probeFor(oldest, nil, first.job), first.sudoUser))
	return output, clients, err
}

func (l *look) startHere(ctx context.Context) (io.Reader, []Client, error) {
	l.reached.Store(atShell)
	var clients []Client
	var roots []int
	for _, request := range l.requests {
		clients, roots = append(clients, request.Client), append(roots, request.PID)
	}
	shell := exec.CommandContext(ctx, "/bin/sh")
	shell.Stdin, shell.WaitDelay = strings.NewReader(probeFor(0, roots, "")), time.Second
	output, err := shell.Output()
	return bytes.NewReader(output), clients, err
}

// silence explains a look that has got no further in that time.
func (l *look) silence(waited time.Duration) func(Client) Observation {
	reached := l.reached.Load()
	var master procs.Status
	if reached != atShell {
		master, _ = l.masters.search().bySocket[l.requests[0].Socket].Status() // it may be unknown
	}
	return func(client Client) Observation {
		switch {
		case reached == atShell:
			return Observation{Err: errUnfinished}
		case reached == atMaster:
			where := procs.TCPPeer(master.PID)
			if where == "" {
				where = procs.Printable(client.Host)
			}
			return Observation{CommandFinding: verdict.SilentPeer(where, waited), socket: l.socket}
		case master.State == procs.Running:
			return Observation{Err: errors.New("its ControlMaster was too busy to answer")}
		}
		return Observation{CommandFinding: verdict.FrozenMaster(master, client.Socket, procs.TCPPeer(master.PID), waited), socket: l.socket}
	}
}
