package procs

import (
	"slices"
	"strconv"
	"strings"
)

func (c *Collector) readThreads(process *Process) {
	tids := []int{process.PID}
	if process.threads > 1 {
		tids = append(tids, otherThreads(process.PID)...)
	}
	for _, tid := range tids {
		if thread, found := c.readThread(process, tid); found {
			process.Threads = append(process.Threads, thread)
		}
	}
	if !slices.ContainsFunc(process.Threads, func(t Thread) bool { return t.Wait.Ends() }) {
		timers, _ := readFile(process.PID, "timers")
		process.Timers = parseTimers(timers)
	}
}

func otherThreads(pid int) []int {
	proc, err := mounted()
	if err != nil {
		return nil
	}
	threads, _ := proc.AllThreads(pid) // if it has ended, its first thread shows that
	var tids []int
	for _, thread := range threads {
		if thread.PID != pid {
			tids = append(tids, thread.PID)
		}
	}
	return tids
}

func taskFile(tid int, name string) string { return "task/" + strconv.Itoa(tid) + "/" + name }

// readThread reads the counter before the wait: if a later snapshot has the same count, the wait is still true.
func (c *Collector) readThread(process *Process, tid int) (Thread, bool) {
	thread := Thread{TID: tid, State: process.State, Switches: process.switches}
	if process.threads > 1 {
		var err error
		if thread.State, thread.Switches, err = readSchedule(process.PID, tid); err != nil {
			// It has ended just now, and may have woken another on its way.
			return Thread{TID: tid, State: Running}, true
		}
	}
	if thread.State != Sleeping {
		return thread, thread.State != Zombie
	}
	var err error
	if thread.call, err = readCall(process.PID, tid); err == nil {
		thread.Wait = decode(process.PID, tid, thread.call)
		for i, file := range thread.Wait.Files {
			thread.Wait.Files[i] = resolve(process, thread.Wait.Call, file)
		}
		return thread, true
	}
	channel, _ := readFile(process.PID, taskFile(tid, "wchan"))
	thread.Wait = Infer(channel, process.Terminal, func() []File {
		files := slices.Clone(c.list(process.PID).files)
		for i, file := range files {
			files[i] = detail(process.PID, file)
		}
		return files
	})
	return thread, true
}

func resolve(process *Process, call Call, wanted File) File {
	file := readLink(process.PID, wanted.FD)
	if call != Transfer {
		return detail(process.PID, file)
	}
	file.Read, file.Write = wanted.Read, wanted.Write
	return file.onTerminal(process.Terminal)
}

func readCall(pid, tid int) (string, error) {
	const longestLine = 256
	text, err := readFile(pid, taskFile(tid, "syscall"))
	if err == nil {
		return text, nil
	}
	data, err := askDeputy(err, Excerpt{Path: path(pid, taskFile(tid, "syscall")), Size: longestLine})
	return string(data), err
}

func readSchedule(pid, tid int) (State, uint64, error) {
	text, err := readFile(pid, taskFile(tid, "status"))
	status := parseStatus(text)
	return status.State, status.switches, err
}

// BytesRead returns how much a process has read, from files, pipes and terminals alike.
func BytesRead(pid int) (uint64, error) {
	process, err := open(pid)
	if err != nil {
		return 0, err
	}
	counters, err := process.IO()
	return counters.RChar, err
}

// parseTimers returns each timer's signal. The kernel does not show whether one is armed.
func parseTimers(text string) []int {
	var signals []int
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, "signal: "); found {
			signal, _, _ := strings.Cut(value, "/")
			signals = append(signals, int(number(signal, 10)))
		}
	}
	return signals
}
