package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/metadata"

	"forkguard/cmd/forkguard/internal/live"
	"forkguard/plugin"
)

const patience = 20 * time.Second

// The test binary is also the real `forkguard sidecar`.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "sidecar" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

// hosted is a sidecar that go-plugin's own client has started. A sleep stands for its controller.
type hosted struct {
	plugin.SupervisorClient
	host     *goplugin.Client
	protocol goplugin.ClientProtocol
	process  *exec.Cmd
	run      live.Run
}

func hostSidecar(t *testing.T) hosted {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "forkguard-") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	controller := exec.CommandContext(t.Context(), "sleep", "60")
	must(t, controller.Start())
	t.Cleanup(func() { _ = controller.Wait() })

	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	process := exec.Command(os.Args[0], "sidecar", "--dir", dir, "--controller", strconv.Itoa(controller.Process.Pid))
	host := goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: plugin.Handshake, Cmd: process, Logger: hclog.NewNullLogger(), Stderr: t.Output(),
		Plugins:          goplugin.PluginSet{plugin.Name: &plugin.GRPCPlugin{}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
	})
	t.Cleanup(host.Kill)
	protocol, err := host.Client()
	must(t, err)
	dispensed, err := protocol.Dispense(plugin.Name)
	must(t, err)
	return hosted{dispensed.(plugin.SupervisorClient), host, protocol, process, live.Run{
		ControllerPID: controller.Process.Pid, SidecarPID: process.Process.Pid, UID: uint32(os.Geteuid()), Dir: dir,
	}}
}

func TestGoPluginsOwnClientDrivesARun(t *testing.T) {
	sidecar := hostSidecar(t)
	must(t, sidecar.protocol.Ping())

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := sidecar.Attach(metadata.AppendToOutgoingContext(ctx, plugin.VersionHeader, plugin.Version))
	must(t, err)
	if order, err := stream.Recv(); order.GetHeartbeat() == nil {
		t.Fatal("the first order is no heartbeat:", order, err)
	}

	must(t, stream.Send(&plugin.Report{Events: []*plugin.Event{
		{What: &plugin.Event_Hello{Hello: &plugin.Hello{RunId: "test", Mode: "watch"}}},
		{What: &plugin.Event_Queued{Queued: &plugin.TaskQueued{Task: 1, Host: "db1", Watched: true}}},
	}}))
	await(t, "the task to show", func() bool {
		status, err := sidecar.Status(ctx, &plugin.StatusRequest{})
		must(t, err)
		return status.GetRunId() == "test" && len(status.GetTasks()) == 1 && status.GetTasks()[0].GetHost() == "db1"
	})

	must(t, stream.Send(&plugin.Report{Events: []*plugin.Event{{What: &plugin.Event_Goodbye{Goodbye: &plugin.Goodbye{}}}}}))
	await(t, "the sidecar to exit", sidecar.host.Exited)
	if _, err := os.Stat(sidecar.run.Dir); err == nil || !sidecar.process.ProcessState.Success() {
		t.Errorf("the sidecar: %v; its directory: %v", sidecar.process.ProcessState, err)
	}
}

func TestTheCommandLineFindsAndReachesARun(t *testing.T) {
	sidecar := hostSidecar(t)
	runs, err := live.Runs()
	must(t, err)
	if !slices.Contains(runs, sidecar.run) {
		t.Fatal(runs)
	}
	client, err := sidecar.run.Dial()
	must(t, err)
	status, err := client.Status(t.Context(), &plugin.StatusRequest{})
	must(t, err)
	if int(status.GetControllerPid()) != sidecar.run.ControllerPID {
		t.Error(status)
	}
	must(t, client.Close())
	must(t, sidecar.protocol.Ping()) // unlike go-plugin's client, ours leaves the sidecar running
}
