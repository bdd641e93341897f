package live

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"forkguard/plugin"
)

// Client talks to a live sidecar. It is plain gRPC because closing a go-plugin
// client would stop the sidecar.
type Client struct {
	plugin.SupervisorClient
	conn *grpc.ClientConn
}

// Dial returns a client of the run's sidecar. It connects on the first call, and
// follows the run to a sidecar that replaces this one.
func (r Run) Dial() (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///sidecar",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(plugin.MaxMessageBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return r.connect(ctx) }))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the sidecar of run %d: %w", r.ControllerPID, err)
	}
	return &Client{plugin.NewSupervisorClient(conn), conn}, nil
}

// Close drops the connection and leaves the sidecar running.
func (c *Client) Close() error { return c.conn.Close() }

func (r Run) connect(ctx context.Context) (net.Conn, error) {
	paths := plugin.Sockets(r.Dir)
	if len(paths) == 0 { // a run whose directory was removed goes on in another
		runs, _ := Runs()
		for _, run := range runs {
			if run.ControllerPID == r.ControllerPID && run.UID == r.UID {
				paths = plugin.Sockets(run.Dir)
			}
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no sidecar listens in %s", r.Dir)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", paths[0])
	if err != nil {
		return nil, err
	}
	// Dir comes from a command line, which could point root at anybody's socket.
	if uid, err := plugin.PeerUser(conn); err != nil || uid != r.UID {
		_ = conn.Close()
		return nil, fmt.Errorf("%s is not served by the run's user", paths[0])
	}
	return conn, nil
}
