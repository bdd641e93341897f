// Package demo plays small faulty playbooks on stock Ansible and guarded.
package demo

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"forkguard/cmd/forkguard/internal/install"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
)

//go:embed project/*.cfg project/inventory project/*.yml project/*.py project/*/*.py
var project embed.FS

const (
	// hungAfter this much silence in a task, stock Ansible is ended.
	hungAfter = 6 * time.Second
	// longestSilence allows for a slow machine wherever no hang is expected.
	longestSilence = time.Minute
)

// Scene is one fault.
type Scene struct{ Title, Story, playbook string }

// Scenes are the faults on show.
var Scenes = []Scene{
	{"A killed worker", "web2's worker gets SIGKILL, as when memory runs out.", "killed.yml"},
	{"A lock held at fork", "A callback's thread holds a lock just as web3's task starts.", "locked.yml"},
}

// Outcome is how one run of a scene ended.
type Outcome struct {
	Hung             bool
	Status           int
	Finished, Failed []string // hosts, from the recap
}

func (o Outcome) String() string {
	switch {
	case o.Hung:
		return "hung until the demo ended it"
	case len(o.Finished)+len(o.Failed) == 0:
		return fmt.Sprintf("aborted for every host, with no recap (status %d)", o.Status)
	case len(o.Failed) == 0:
		return fmt.Sprintf("%s finished (status %d)", strings.Join(o.Finished, ", "), o.Status)
	}
	return fmt.Sprintf("%s failed; %s finished (status %d)",
		strings.Join(o.Failed, ", "), strings.Join(o.Finished, ", "), o.Status)
}

// Stage is a scratch copy of the demo's project.
type Stage struct {
	dir, ansible string
	shim         install.Shim
}

// Set finds Ansible and the shim, and writes the project out.
func Set() (*Stage, error) {
	shim, err := install.Find()
	if err != nil {
		return nil, err
	}
	ansible, err := exec.LookPath("ansible-playbook")
	if err != nil {
		return nil, errors.New("the demo needs ansible-playbook on PATH; activate its environment, or `pip install ansible-core`")
	}
	dir, err := os.MkdirTemp("", "forkguard-demo-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a directory for the demo: %w", err)
	}
	stage := &Stage{dir, ansible, shim}
	files, _ := fs.Sub(project, "project")
	if err := os.CopyFS(dir, files); err != nil {
		stage.Strike()
		return nil, fmt.Errorf("cannot write the demo's playbooks: %w", err)
	}
	return stage, nil
}

// Strike removes the project.
func (s *Stage) Strike() { _ = os.RemoveAll(s.dir) }

// Play runs a scene, and shows each line of Ansible's output as it comes.
func (s *Stage) Play(ctx context.Context, scene Scene, guarded bool, show func(line string)) (Outcome, error) {
	run := exec.Command(s.ansible, scene.playbook)
	run.Dir, run.Env = s.dir, s.environment()
	if guarded {
		run.Env = s.shim.Env(run.Env, "")
	}
	run.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is ours to act on
	output, input, err := os.Pipe()
	if err != nil {
		return Outcome{}, err
	}
	defer output.Close()
	run.Stdout, run.Stderr = input, input
	err = run.Start()
	_ = input.Close()
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot run %s: %w", s.ansible, err)
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()

	var outcome Outcome
	patience := longestSilence
	lines := bufio.NewScanner(output)
	for output.SetReadDeadline(time.Now().Add(patience)) == nil && lines.Scan() {
		show(lines.Text())
		outcome.read(lines.Text())
		if !guarded && strings.HasPrefix(lines.Text(), "ok: ") {
			patience = hungAfter
		}
	}
	if outcome.Hung = lines.Err() != nil || ctx.Err() != nil; outcome.Hung {
		end(run.Process, guarded)
	}
	_ = run.Wait() // the status is the outcome
	outcome.Status = run.ProcessState.ExitCode()
	return outcome, ctx.Err()
}

// environment keeps the user's settings out, since they may guard the stock run too.
func (s *Stage) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "ANSIBLE_") || strings.HasPrefix(entry, "FORKGUARD_")
	})
	return append(env, "ANSIBLE_CONFIG="+filepath.Join(s.dir, "ansible.cfg"), "ANSIBLE_LOCAL_TEMP="+filepath.Join(s.dir, "tmp"),
		"ANSIBLE_NOCOWS=1", "PYTHONUNBUFFERED=1")
}

func (o *Outcome) read(line string) {
	words := strings.Fields(line)
	switch {
	case len(words) < 3 || words[1] != ":" || !strings.HasPrefix(words[2], "ok="):
	case slices.Contains(words, "failed=0"):
		o.Finished = append(o.Finished, words[0])
	default:
		o.Failed = append(o.Failed, words[0])
	}
}

// end kills a controller. A sidecar clears up after its own; stock Ansible leaves its workers.
func end(controller *os.Process, guarded bool) {
	var workers []procs.Entry
	if table, err := procs.ReadTable(); err == nil && !guarded {
		workers = table.Descendants(controller.Pid)
	}
	_ = controller.Kill()
	for _, worker := range workers {
		if process, err := lifetime.Hold(worker.ID); err == nil {
			_ = process.Signal(syscall.SIGKILL)
			process.Close()
		}
	}
}
