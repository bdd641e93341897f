//go:build amd64 || arm64

package hashseed

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"forkguard/sidecar/procs"
)

const (
	options = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEEXEC
	atCall  = unix.SIGTRAP | 0x80
	// mostStops ends the tracing of a Python that draws no secret, before it has imported Ansible and waits for us.
	mostStops = 4000
	// vdsoKeySize is that of the key from which the vDSO makes random bytes without a system call.
	vdsoKeySize    = 32
	trapped        = 4 // CLD_TRAPPED
	kernelMaskSize = 8
)

// call is a system call as it was entered.
type call struct {
	number    uint64
	arguments [3]uint64
}

type tracer struct {
	*Seed
	pid    int
	call   *call  // the one that the process is in
	opened string // the latest file
}

func seize(pid int) bool {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, options, 0, 0)
	return errno == 0
}

// follow traces a process until it has the secret. It returns false, without reaping it, if the process dies first.
// A request fails only for a process that has been killed, which the next wait shows.
func (s *Seed) follow(pid int) bool {
	t := tracer{Seed: s, pid: pid}
	for stops := 0; ; stops++ {
		status, isAlive := awaitStop(pid)
		if !isAlive {
			return false
		}
		signal, event := status.StopSignal(), status>>16
		switch {
		case signal == atCall:
			if t.step() || stops > mostStops {
				return unix.PtraceDetach(pid) == nil
			}
			signal = 0
		case signal == unix.SIGTRAP || event != 0:
			_ = unix.PtraceSetOptions(pid, options)
			if signal = 0; event == unix.PTRACE_EVENT_EXEC {
				t.call = &call{number: unix.SYS_EXECVE}
			}
		}
		_ = unix.PtraceSyscall(pid, int(signal))
	}
}

func setSignalMask(pid int, mask *unix.Sigset_t) bool {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETSIGMASK, uintptr(pid), kernelMaskSize, uintptr(unsafe.Pointer(mask)), 0, 0)
	return errno == 0
}

func awaitStop(pid int) (status unix.WaitStatus, isAlive bool) {
	if !isStopped(pid) {
		return 0, false
	}
	_, err := unix.Wait4(pid, &status, 0, nil)
	return status, err == nil && status.Stopped()
}

// isStopped waits for a stop or an end, and leaves either to be waited for again.
func isStopped(pid int) bool {
	var info unix.Siginfo
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
	}
	return err == nil && info.Code == trapped
}

// step handles the entry to a call or the return from it, and tells whether the process now has the secret.
func (t *tracer) step() bool {
	var registers unix.PtraceRegs
	if unix.PtraceGetRegs(t.pid, &registers) != nil {
		return false
	}
	entered := t.call
	if entered == nil {
		t.call = callIn(&registers)
		// A loader opens a file and then reserves its place. The address is only a hint, so a taken one does no harm.
		if t.call.number == unix.SYS_MMAP && t.call.arguments[0] == 0 && t.image != "" && t.opened == t.image {
			t.opened, *firstArgument(&registers) = "", t.base
			_ = unix.PtraceSetRegs(t.pid, &registers)
		}
		return false
	}
	t.call = nil
	returned, size := result(&registers), uint64(len(t.secret))
	switch number, arguments := entered.number, entered.arguments; {
	case number == unix.SYS_OPENAT || number == sysOpen:
		t.opened, _ = os.Readlink(procs.DescriptorPath(t.pid, int(*returned)))
	case number == unix.SYS_GETRANDOM && arguments[1] == vdsoKeySize && arguments[2] == 0:
		// Without a key, the vDSO passes each request on to the kernel, where we see it.
		*returned = ^uint64(unix.ENOSYS) + 1
		_ = unix.PtraceSetRegs(t.pid, &registers)
	case number == unix.SYS_GETRANDOM && *returned == size:
		return t.writeSecret(arguments[0])
	case number == unix.SYS_READ && *returned == size && t.opened == "/dev/urandom":
		return t.writeSecret(arguments[1])
	}
	return false
}

func (t *tracer) writeSecret(address uint64) bool {
	_, err := unix.PtracePokeData(t.pid, uintptr(address), t.secret)
	return err == nil
}
