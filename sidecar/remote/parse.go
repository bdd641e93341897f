package remote

import (
	"strconv"
	"strings"
	"time"

	"forkguard/sidecar/procs"
)

const tick = 10 * time.Millisecond

// output is what the probe printed.
type output struct {
	probe    int // its pid; 0 if it never ran
	looks    []*look
	complete bool
}

// look is one of the probe's passes over /proc.
type look struct {
	uptime    time.Duration
	processes map[int]*procs.Process
	channels  map[int]string
	files     map[int][]procs.File
	inodes    map[[2]int]uint64 // by pid and descriptor
	locks     []lock
	listing   int // the process whose descriptors are being read
}

// lock is a line of /proc/locks. A waiter has the id of the lock that is in its way.
type lock struct {
	id      string
	waiting bool
	pid     int
	inode   uint64
}

// parse skips whatever it does not understand, such as a login script's greeting.
func parse(text string) output {
	var out output
	var read func(*look, string)
	sections := map[string]func(*look, string){
		"@stat": (*look).readStat, "@wchan": (*look).readChannel, "@files": (*look).readFile,
		"@locks": (*look).readLock, "@inodes": (*look).readInode,
	}
	for line := range strings.SplitSeq(text, "\n") {
		key, rest, _ := strings.Cut(line, " ")
		switch {
		case out.probe == 0 && strings.Contains(line, "@probe "):
			out.probe = integer(line[strings.LastIndex(line, " ")+1:])
		case key == "@look":
			uptime, _, _ := strings.Cut(rest, " ")
			seconds, _ := strconv.ParseFloat(uptime, 64)
			out.looks = append(out.looks, &look{
				uptime: time.Duration(seconds * float64(time.Second)), processes: map[int]*procs.Process{},
				channels: map[int]string{}, files: map[int][]procs.File{}, inodes: map[[2]int]uint64{},
			})
		case key == "@end":
			out.complete = len(out.looks) == 2
		case sections[key] != nil:
			read = sections[key]
		case read != nil && len(out.looks) > 0:
			read(out.looks[len(out.looks)-1], line)
		}
	}
	return out
}

func integer(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (l *look) readStat(line string) {
	pid, rest, _ := strings.Cut(line, " (")
	end := strings.LastIndex(rest, ") ")
	if end < 0 || integer(pid) <= 0 {
		return
	}
	fields := strings.Fields(rest[end+2:])
	if len(fields) < 20 {
		return
	}
	// Numbered as in proc(5), where the state is the third.
	field := func(number int) int { return integer(fields[number-3]) }
	l.processes[integer(pid)] = &procs.Process{Status: procs.Status{
		ID: procs.ID{PID: integer(pid), Start: uint64(field(22))}, Name: rest[:end], State: procs.StateOf(fields[0]),
		Parent: field(4), CPU: time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
	}}
}

// inProc splits "/proc/PID/rest".
func inProc(line string) (pid int, rest string, found bool) {
	line, found = strings.CutPrefix(line, "/proc/")
	number, rest, _ := strings.Cut(line, "/")
	return integer(number), rest, found
}

func (l *look) readChannel(line string) {
	if pid, rest, found := inProc(line); found {
		l.channels[pid] = strings.TrimPrefix(rest, "wchan:")
	}
}

// readFile takes a line of ls -l, where a link's mode shows the descriptor's direction.
func (l *look) readFile(line string) {
	if pid, _, found := inProc(line); found {
		l.listing = pid
		return
	}
	left, target, found := strings.Cut(line, " -> ")
	if words := strings.Fields(left); found && len(words) > 1 && len(words[0]) > 2 {
		l.files[l.listing] = append(l.files[l.listing], procs.File{
			FD: integer(words[len(words)-1]), Target: target, Read: words[0][1] == 'r', Write: words[0][2] == 'w',
			Master: strings.HasSuffix(target, "/ptmx"),
		})
	}
}

func (l *look) readInode(line string) {
	if pid, rest, found := inProc(line); found {
		fd, inode, _ := strings.Cut(strings.TrimPrefix(rest, "fdinfo/"), ":ino:")
		l.inodes[[2]int{pid, integer(fd)}] = uint64(integer(strings.TrimSpace(inode)))
	}
}

func (l *look) readLock(line string) {
	words := strings.Fields(strings.Replace(line, "->", "", 1))
	if len(words) > 5 {
		inode := words[5][strings.LastIndex(words[5], ":")+1:]
		l.locks = append(l.locks, lock{words[0], strings.Contains(line, "->"), integer(words[4]), uint64(integer(inode))})
	}
}
