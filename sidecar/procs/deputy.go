package procs

import (
	"errors"
	"io"
	"io/fs"
	"net/rpc"
	"os"
	"sync/atomic"
	"time"
)

// deputyPatience bounds a read through a deputy, which may have been stopped.
const deputyPatience = time.Second

var deputy atomic.Pointer[rpc.Client]

// UseDeputy has the process at the other end of line read what this one is refused. Under Yama the
// controller grants the right to it and not to the sidecar, whose descendants, the tasks, would share it.
func UseDeputy(line io.ReadWriteCloser) { deputy.Store(rpc.NewClient(line)) }

// ServeAsDeputy returns when the sidecar has gone.
func ServeAsDeputy(line io.ReadWriteCloser) error {
	server := rpc.NewServer()
	if err := server.Register(Deputy{}); err != nil {
		return err
	}
	server.ServeConn(line)
	return nil
}

// Deputy is the service; net/rpc needs it exported.
type Deputy struct{}

// Excerpt is a part of a file.
type Excerpt struct {
	Path   string
	Offset int64
	Size   int
}

// Read gives as much of the excerpt as there is.
func (Deputy) Read(wanted Excerpt, data *[]byte) error {
	file, err := os.Open(wanted.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, wanted.Size)
	n, err := file.ReadAt(buffer, wanted.Offset)
	if *data = buffer[:n]; n > 0 || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// askDeputy repeats a read that has failed with an error. That error stands if the deputy cannot help.
func askDeputy(refusal error, wanted Excerpt) ([]byte, error) {
	client := deputy.Load()
	if client == nil || !errors.Is(refusal, fs.ErrPermission) {
		return nil, refusal
	}
	var data []byte
	select {
	case call := <-client.Go("Deputy.Read", wanted, &data, nil).Done:
		if call.Error == nil {
			return data, nil
		}
	case <-time.After(deputyPatience):
		deputy.Store(nil)
	}
	return nil, refusal
}
