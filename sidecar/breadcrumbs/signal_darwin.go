package breadcrumbs

import (
	"errors"
	"syscall"
)

func signalThread(_, _ int, _ syscall.Signal) error { return errors.ErrUnsupported }
