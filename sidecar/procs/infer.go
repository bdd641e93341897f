package procs

import (
	"slices"
	"strings"
)

// Infer says what it can of a wait from the kernel function that the thread sleeps in (its wchan),
// which needs no ptrace rights. The names differ between kernels. files lists the process's descriptors.
func Infer(channel, terminal string, files func() []File) Wait {
	in := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(channel, part) })
	}
	switch {
	case in("nanosleep"):
		return Wait{Call: Sleep}
	case in("futex"):
		return Wait{Call: Futex, Vague: true}
	case in("do_wait"):
		return Wait{Call: Reap, Vague: true}
	case in("sigsuspend", "sigtimedwait", "sys_pause"):
		return Wait{Call: Pause, Vague: true}
	case in("lock_inode_wait", "lock_file_wait"):
		return vague(Flock, files(), func(f File) bool {
			return f.FD > 2 && strings.HasPrefix(f.Target, "/") && !strings.HasPrefix(f.Target, "/dev/pts") && f.Lock == NoCall
		})
	case in("setlk"):
		return Wait{Call: RecordLock, Vague: true}
	case in("pipe_read"):
		return vague(Transfer, files(), func(f File) bool { return f.IsPipe() && f.Read })
	case in("pipe_write"):
		return vague(Transfer, files(), func(f File) bool { return f.IsPipe() && f.Write })
	case in("poll", "select", "pipe_wait"):
		// Standard input is as a rule only inherited, and output is seldom polled.
		wait := vague(Transfer, files(), func(f File) bool { return f.FD > 2 && (f.IsSocket() || f.Master || f.IsPipe() && f.Read) })
		wait.Timed = true // as so many are that nothing may be built on the opposite
		return wait
	case in("tty_read", "wait_woken"): // sockets sleep in the second too
		return inferTerminal(files(), terminal, !in("tty_read"))
	case channel == "" || channel == "0":
		return Wait{Call: Unseen}
	}
	return Wait{Call: OtherCall, Vague: true}
}

func inferTerminal(files []File, terminal string, maybeSocket bool) Wait {
	wait := vague(Transfer, files, func(f File) bool { return f.IsTerminal() || maybeSocket && (f.IsSocket() || f.Master) })
	for i, file := range wait.Files {
		file.Read, file.Write = true, false
		wait.Files[i] = file.onTerminal(terminal)
	}
	return wait
}

func vague(call Call, files []File, fits func(File) bool) Wait {
	wait := Wait{Call: call, Vague: true}
	for _, file := range files {
		if fits(file) {
			wait.Files = append(wait.Files, file)
		}
	}
	if len(wait.Files) == 0 && call == Transfer {
		wait.Call = OtherCall
	}
	return wait
}

// onTerminal replaces /dev/tty by the terminal that it stands for.
func (f File) onTerminal(controlling string) File {
	if f.Target == "/dev/tty" && controlling != "" {
		f.Target = controlling
	}
	return f
}
