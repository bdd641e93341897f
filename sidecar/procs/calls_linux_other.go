//go:build linux && !amd64

package procs

// No call has these numbers. Where an architecture does have the old calls, a wait in
// one counts as OtherCall, which proves nothing.
const (
	sysPoll = -2 - iota
	sysSelect
	sysEpollWait
	sysAccept
	sysPause
)
