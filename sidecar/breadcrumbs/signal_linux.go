package breadcrumbs

import "syscall"

var signalThread = syscall.Tgkill
