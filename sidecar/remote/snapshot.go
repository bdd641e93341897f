package remote

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// mountWaits matches the kernel functions in which a thread waits for a file server. It is for grep too.
const mountWaits = `fuse_(get|simple|wait|lock)|request_wait_answer|rpc_wait|nfs|cifs|smb|wait_for_response|ceph|p9_|autofs`

var mountWait = regexp.MustCompile(mountWaits)

// calls names the system calls whose first arguments say what a thread waits on.
var calls = map[string]map[string]string{
	"x86_64": {
		"0": "read", "19": "read", "45": "read", "47": "read", "1": "write", "20": "write", "42": "write", "44": "write", "46": "write",
		"43": "read", "288": "read", "7": "poll", "271": "poll", "23": "select", "270": "select", "232": "epoll", "281": "epoll",
	},
	"aarch64": {
		"63": "read", "65": "read", "207": "read", "212": "read", "64": "write", "66": "write", "203": "write", "206": "write", "211": "write",
		"202": "read", "242": "read", "73": "poll", "72": "select", "22": "epoll",
	},
}

// snapshot gives a sample the form that the rules take.
func (a *answer) snapshot(s *sample) *procs.Snapshot {
	snapshot := &procs.Snapshot{Processes: map[int]*procs.Process{}, Partial: a.machine.Partial}
	for pid, status := range s.processes {
		process := &procs.Process{Status: status, Holds: a.files[pid], Searched: !a.machine.Partial}
		for _, tid := range slices.Sorted(maps.Keys(s.threads[pid])) {
			t := s.threads[pid][tid]
			thread := procs.Thread{TID: tid, State: t.state, Switches: t.switches}
			if t.state == procs.Sleeping {
				thread.Wait = a.wait(status, t)
			}
			if mountWait.MatchString(t.channel) {
				thread.State, thread.Wait, a.machine.OnServer[tid] = procs.Uninterruptible, procs.Wait{}, true
			}
			if tid == pid {
				process.Threads = slices.Insert(process.Threads, 0, thread)
			} else {
				process.Threads = append(process.Threads, thread)
			}
		}
		if len(process.Threads) == 0 {
			process.Threads = []procs.Thread{{TID: pid, State: status.State, Wait: procs.Wait{Call: procs.Unseen}}}
		}
		snapshot.Processes[pid] = process
	}
	for _, pid := range snapshot.PIDs() {
		if parent := snapshot.Processes[snapshot.Processes[pid].Parent]; parent != nil && parent.PID != pid {
			parent.Children = append(parent.Children, pid)
		}
	}
	return snapshot
}

// wait goes by the call's arguments where the look had the rights to read them, and else by the kernel function.
// No timeout is read, so every wait may yet end by itself.
func (a *answer) wait(process procs.Status, t *thread) procs.Wait {
	files := a.files[process.PID]
	wait := procs.Infer(t.channel, process.Terminal, func() []procs.File { return files })
	if strings.Contains(t.channel, "unix_stream") || strings.Contains(t.channel, "sk_wait") || strings.Contains(t.channel, "inet_") || strings.Contains(t.channel, "skb_wait") {
		wait = procs.Wait{Call: procs.Transfer, Vague: true, Files: only(files, procs.File.IsSocket)}
	}
	if strings.Contains(t.channel, "poll") || strings.Contains(t.channel, "select") {
		wait = procs.Wait{Call: procs.Transfer, Vague: true, Files: pollable(files)}
	}
	if len(t.call) == 3 {
		wait = a.refine(wait, process.PID, calls[a.architecture][t.call[0]], argument(t.call[1]), argument(t.call[2]))
	}
	for i, file := range wait.Files {
		if file.Target == "/dev/tty" && process.Terminal != "" {
			wait.Files[i].Target = process.Terminal
		}
	}
	wait.Timed, wait.Vague = true, wait.Vague && wait.Call != procs.Reap
	return wait
}

func (a *answer) refine(guess procs.Wait, pid int, call string, first, second int) procs.Wait {
	files := a.files[pid]
	exactly := func(write bool, fds ...int) procs.Wait {
		wait := procs.Wait{Call: procs.Transfer, Files: only(files, func(f procs.File) bool { return slices.Contains(fds, f.FD) })}
		for i := range wait.Files {
			wait.Files[i].Read, wait.Files[i].Write = !write, write
		}
		if len(wait.Files) == 0 {
			return guess
		}
		return wait
	}
	switch {
	case call == "read" || call == "write":
		return exactly(call == "write", first)
	case call == "epoll":
		return exactly(false, a.epolls[[2]int{pid, first}]...)
	case call == "select" && first == 0, call == "poll" && second == 0:
		return procs.Wait{Call: procs.Sleep}
	case call == "select" && first > 0:
		// Its first argument is one more than the highest descriptor. It may wait on lower ones too.
		wait := exactly(false, first-1)
		if lower := only(pollable(files), func(f procs.File) bool { return f.FD < first-1 && !f.IsTerminal() }); !wait.Vague && len(lower) > 0 {
			wait.Files, wait.Vague = append(wait.Files, lower...), true
		}
		return wait
	case call == "poll":
		// As many pipes as it polls, and nothing else that it could.
		pipes := only(files, func(f procs.File) bool {
			return f.FD > 2 && !strings.HasPrefix(f.Target, "/") && (f.Read || !f.IsPipe())
		})
		if input := exactly(false, 0); second == 1 && len(pipes) == 0 && waitgraph.ReadsTerminal(input) {
			return input // as busybox's read does
		}
		if len(pipes) == second && !slices.ContainsFunc(pipes, func(f procs.File) bool { return !f.IsPipe() }) {
			return procs.Wait{Call: procs.Transfer, Files: pipes}
		}
	}
	return guess
}

// pollable leaves out standard input, which is as a rule only inherited.
func pollable(files []procs.File) []procs.File {
	return only(files, func(f procs.File) bool { return f.FD > 2 && (f.IsSocket() || f.Master || f.IsPipe() && f.Read) })
}

func only(files []procs.File, keep func(procs.File) bool) []procs.File {
	return slices.DeleteFunc(slices.Clone(files), func(f procs.File) bool { return !keep(f) })
}

func argument(text string) int {
	value, err := strconv.ParseInt(text, 0, 32)
	if err != nil {
		return -1
	}
	return int(value)
}
