package breadcrumbs

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"forkguard/sidecar/procs"
)

// LetGo is the real-time signal on which a safe fork closes the descriptors that its breadcrumbs name.
const LetGo = syscall.Signal(62)

// OrderClose has a fork put /dev/null in place of a descriptor. It fails for a worker that takes no such order.
func OrderClose(dir string, id procs.ID, fd int) error {
	file, err := os.OpenFile(Path(dir, id.PID), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "#close %d\n", fd)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return send(id, LetGo)
}
