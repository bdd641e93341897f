package procs

import "golang.org/x/sys/unix"

// The old calls that newer architectures lack.
const (
	sysPoll      = unix.SYS_POLL
	sysSelect    = unix.SYS_SELECT
	sysEpollWait = unix.SYS_EPOLL_WAIT
	sysAccept    = unix.SYS_ACCEPT
	sysPause     = unix.SYS_PAUSE
)
