package hashseed

import "golang.org/x/sys/unix"

const sysOpen = unix.SYS_OPEN

func callIn(r *unix.PtraceRegs) *call { return &call{r.Orig_rax, [3]uint64{r.Rdi, r.Rsi, r.Rdx}} }

func firstArgument(r *unix.PtraceRegs) *uint64 { return &r.Rdi }

func result(r *unix.PtraceRegs) *uint64 { return &r.Rax }
