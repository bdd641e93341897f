package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Name is what a go-plugin host dispenses.
const Name = "supervisor"

// VersionHeader is where the shim states its version on Attach.
const VersionHeader = "forkguard-version"

const (
	socketDirVariable = goplugin.EnvUnixSocketDir
	socketPattern     = "plugin[0-9]*" // go-plugin's choice of name
)

// MaxMessageBytes allows for a batch replayed to a new sidecar, which holds every task in flight, names and all.
const MaxMessageBytes = 64 << 20

// Handshake is what a go-plugin host must present to start a sidecar.
var Handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "FORKGUARD_PLUGIN",
	MagicCookieValue: "supervise",
}

// GRPCPlugin carries a Supervisor over go-plugin.
type GRPCPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
	Impl SupervisorServer
}

// GRPCServer implements go-plugin's GRPCPlugin.
func (p *GRPCPlugin) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	RegisterSupervisorServer(server, p.Impl)
	return nil
}

// GRPCClient implements go-plugin's GRPCPlugin.
func (*GRPCPlugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewSupervisorClient(conn), nil
}

// StartedByHost reports whether this process was given the cookie.
func StartedByHost() bool {
	return os.Getenv(Handshake.MagicCookieKey) == Handshake.MagicCookieValue
}

// WithoutHandshake returns an environment less what the shim added for go-plugin.
func WithoutHandshake(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == Handshake.MagicCookieKey || name == socketDirVariable
	})
}

// Serve listens in dir, prints the handshake and serves until a host shuts it
// down. It replaces os.Stdout and os.Stderr with pipes that nobody drains.
func Serve(dir string, impl SupervisorServer) error {
	// Some CI systems set PLUGIN_* for their own ends; go-plugin would obey them.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PLUGIN_") {
			_ = os.Unsetenv(name)
		}
	}
	if err := os.Setenv(socketDirVariable, dir); err != nil {
		return err
	}
	// Sockets of the sidecars that this one replaces would mislead the command line.
	for _, stale := range Sockets(dir) {
		_ = os.Remove(stale)
	}

	// go-plugin reports a failure to listen only to its logger.
	var complaints strings.Builder
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: Handshake,
		Plugins:         goplugin.PluginSet{Name: &GRPCPlugin{Impl: impl}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: &complaints, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.Creds(ownUserOnly()), grpc.MaxRecvMsgSize(MaxMessageBytes))...)
		},
	})
	if complaints.Len() > 0 {
		return fmt.Errorf("cannot listen in %s (%s); free some space there, or raise the limit on open files",
			dir, strings.TrimSpace(complaints.String()))
	}
	return errors.New("a go-plugin host shut the sidecar down")
}

// Sockets lists those on which sidecars listen, or have listened, in a run's directory.
func Sockets(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if named, _ := filepath.Match(socketPattern, entry.Name()); named && entry.Type() == os.ModeSocket {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
