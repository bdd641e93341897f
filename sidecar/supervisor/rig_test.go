package supervisor_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/supervisor"
)

const patience = 20 * time.Second

// The test binary also plays the sidecar and the template. The test is the shim,
// and a sleep stands for the controller.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "sidecar":
		controller, _ := strconv.Atoi(os.Args[5])
		stderr := os.Stderr
		if err := supervisor.Serve(supervisor.Config{
			Dir: os.Args[3], Controller: controller, Template: os.Args[6:],
			Env: plugin.WithoutHandshake(os.Environ()), Stderr: stderr,
		}); err != nil {
			_, _ = fmt.Fprintln(stderr, err)
			os.Exit(2)
		}
	case "template":
		playTemplate(os.Args[2], os.Args[3])
	default:
		os.Exit(m.Run())
	}
}

// playTemplate lists its workers in a file. Its manner is "sound", "late", "stillborn",
// "broken", "killed" or the number of workers after which it refuses.
func playTemplate(list, manner string) {
	if manner == "broken" {
		fmt.Fprintln(os.Stderr, "ImportError: no ansible")
		os.Exit(1)
	}
	if manner == "killed" {
		fmt.Fprintln(os.Stderr, "DeprecationWarning: harmless")
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	syscall.CloseOnExec(3)
	socket := os.NewFile(3, "socket")
	file, _ := os.OpenFile(list, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	_, _ = fmt.Fprintln(socket, "ready")
	left, err := strconv.Atoi(manner)
	for lines := bufio.NewScanner(socket); lines.Scan(); left-- {
		worker := exec.Command("sleep", "60")
		if manner == "stillborn" {
			worker = exec.Command("false")
		}
		// The kernel continues stopped members of a group that loses its shell, as the test's may.
		worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err == nil && left <= 0 || worker.Start() != nil {
			_, _ = fmt.Fprintln(socket, "failed", int(syscall.EAGAIN))
			continue
		}
		_, _ = fmt.Fprintln(file, worker.Process.Pid)
		if manner == "late" {
			manner = "sound"
			time.Sleep(2 * time.Second)
		}
		_, _ = fmt.Fprintln(socket, "forked", worker.Process.Pid)
		go func() {
			_ = worker.Wait()
			_, _ = fmt.Fprintln(socket, "exited", worker.Process.Pid, worker.ProcessState.Sys())
		}()
	}
}

type rig struct {
	*testing.T
	dir, scratch        string
	controller, sidecar *exec.Cmd
	client              plugin.SupervisorClient
	stream              plugin.Supervisor_AttachClient
	hangUp              func()
	orders              chan *plugin.Order
	joined              int
}

// bothWays runs a test with exit events, and as on a kernel without them.
func bothWays(t *testing.T, test func(t *testing.T, env string)) {
	t.Parallel()
	for name, value := range map[string]string{"events": "", "polling": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, lifetime.PollVariable+"="+value)
		})
	}
}

// launch starts a sidecar, with no template if the manner is empty.
func launch(t *testing.T, manner string, env ...string) *rig {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "forkguard-")
	r := &rig{T: t, dir: dir, scratch: t.TempDir(), orders: make(chan *plugin.Order, 1000)}
	r.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r.controller = r.spawn("sleep", "60")

	args := []string{"sidecar", "--dir", dir, "--controller", strconv.Itoa(r.controller.Process.Pid)}
	if manner != "" {
		args = append(args, os.Args[0], "template", filepath.Join(r.scratch, "workers"), manner)
	}
	r.sidecar = exec.Command(os.Args[0], args...)
	r.sidecar.Env = append(os.Environ(), append(env, "FORKGUARD_PLUGIN=supervise",
		"XDG_STATE_HOME="+r.scratch, "GORACE=atexit_sleep_ms=0 halt_on_error=1")...)
	stderr, err := os.Create(filepath.Join(r.scratch, "stderr"))
	r.must(err)
	r.sidecar.Stderr = stderr
	stdout, err := r.sidecar.StdoutPipe()
	r.must(err)
	r.must(r.sidecar.Start())
	t.Cleanup(func() {
		_ = r.controller.Process.Kill()
		if r.sidecar.ProcessState == nil {
			r.awaitExit()
		}
		t.Log("the sidecar said:", r.stderr())
	})
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); !strings.HasPrefix(line, "1|1|unix|"+dir+"/") {
		t.Fatalf("handshake %q", line)
	}
	conn, err := grpc.NewClient("unix://"+plugin.Sockets(dir)[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.must(err)
	t.Cleanup(func() { _ = conn.Close() })
	r.client = plugin.NewSupervisorClient(conn)
	return r
}

func (r *rig) attach(version string) {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(context.Background(), plugin.VersionHeader, version))
	var err error
	r.hangUp = cancel
	r.stream, err = r.client.Attach(ctx, grpc.CallContentSubtype(plugin.JSONSubtype))
	r.must(err)
}

// begin is launch, Hello and a play.
func begin(t *testing.T, manner string, forks int, env ...string) *rig {
	t.Helper()
	r := launch(t, manner, env...)
	r.attach(plugin.Version)
	go func() {
		for {
			order, err := r.stream.Recv()
			if err != nil {
				return
			}
			if order.GetHeartbeat() == nil {
				r.orders <- order
			}
		}
	}()
	r.send(`"hello": {"run_id": "test", "from_the_future": 1}`, fmt.Sprintf(`"play": {"forks": %d, "capacity": 100}`, forks))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) spawn(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	r.must(command.Start())
	r.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return command
}

func (r *rig) stderr() string {
	text, _ := os.ReadFile(filepath.Join(r.scratch, "stderr"))
	return string(text)
}

func (r *rig) await(what string, condition func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("timed out waiting for", what)
		}
	}
}

func (r *rig) awaitExit() {
	r.Helper()
	defer time.AfterFunc(patience, func() { _ = r.sidecar.Process.Kill() }).Stop()
	if err := r.sidecar.Wait(); err != nil {
		r.Error("the sidecar:", err)
	}
}

func alive(pid int) bool {
	status, err := procs.Read(pid)
	return err == nil && status.State != procs.Zombie
}
