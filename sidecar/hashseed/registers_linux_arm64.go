package hashseed

import "golang.org/x/sys/unix"

const sysOpen = unix.SYS_OPENAT // there is no older call here

func callIn(r *unix.PtraceRegs) *call { return &call{r.Regs[8], [3]uint64(r.Regs[:3])} }

func firstArgument(r *unix.PtraceRegs) *uint64 { return &r.Regs[0] }

func result(r *unix.PtraceRegs) *uint64 { return &r.Regs[0] }
