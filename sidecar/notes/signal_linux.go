package notes

import "syscall"

var signalThread = syscall.Tgkill
