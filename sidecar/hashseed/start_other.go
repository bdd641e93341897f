//go:build !linux || !(amd64 || arm64)

package hashseed

import "syscall"

// Seed is empty, as tracing is not written for this platform.
type Seed struct{}

// Of ignores the shim's variable.
func Of(int, []string) *Seed { return &Seed{} }

// Start is syscall.ForkExec.
func (*Seed) Start(path string, command []string, attr syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(path, command, &attr)
}

// Restart only calls exec.
func (*Seed) Restart(_ int, exec func()) { exec() }
