package remote

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

const (
	tick = 10 * time.Millisecond
	// maxAnswer is more than the probe's own caps let it print.
	maxAnswer     = 16 << 20
	maxGreeting   = 64 << 10
	maxLine       = 16 << 10
	maxPath       = 200
	longestPrefix = 40 // of a line, up to its text
	maxName       = 32
)

var (
	errNoProbe = errors.New("it answers, but did not run the probe")
	errNoProc  = errors.New("it answers, but has no Linux /proc")
	errChatter = errors.New("a login script there prints without end, as one does that insists on an answer")
	errGarbled = errors.New("its answer was garbled, and was refused")
	errEndless = errors.New("its answer was too long, and was refused")

	procLine = regexp.MustCompile(`^(\d{1,9})/(?:task/(\d{1,9})/)?(stat|wchan|syscall|status|io|fd/|fdinfo/\d+):`)
)

// answer is what the probe printed. None of it is trusted.
type answer struct {
	probe        int
	architecture string
	began        time.Time // when its first line came
	server       int
	samples      []*sample
	files        map[int][]procs.File
	listing      int              // the process whose descriptors are being read
	epolls       map[[2]int][]int // by pid and descriptor
	sessions     map[int]string   // their marks
	wrappers     []int            // of an async job
	privileged   bool             // it ran as root, from whom no descriptors are hidden
	unfinished   bool             // that job has recorded no result
	locks        lockTable
	machine      verdict.Machine
}

// sample is one of the probe's two passes.
type sample struct {
	processes map[int]procs.Status
	threads   map[int]map[int]*thread
	usage     map[int]verdict.Usage
}

type thread struct {
	state    procs.State
	channel  string
	call     []string // its number and first two arguments, if they could be read
	switches uint64
}

// parse reads up to the probe's last line. Only a login script's greeting may come before its first.
func parse(output io.Reader) (*answer, error) {
	a := &answer{files: map[int][]procs.File{}, epolls: map[[2]int][]int{}, sessions: map[int]string{}, locks: newLockTable(), machine: verdict.NewMachine()}
	lines, size := bufio.NewScanner(output), 0
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		line := lines.Text()
		switch size += len(line) + 1; {
		case a.probe == 0 && size > maxGreeting:
			return nil, errChatter
		case size > maxAnswer:
			return nil, errEndless
		case a.probe == 0:
			if _, err := fmt.Sscanf(line, "@probe %d %s", &a.probe, &a.architecture); err == nil {
				a.began = time.Now()
			}
		case line == "@end" && len(a.samples) == 0:
			return nil, errNoProc
		case line == "@end" && len(a.samples) == 2:
			return a, nil
		case !a.read(line):
			return nil, errGarbled
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, errEndless
	case a.probe == 0:
		return nil, errNoProbe
	}
	return nil, errGarbled
}

func (a *answer) read(line string) bool {
	if server, found := strings.CutPrefix(line, "@sample "); found {
		a.server = integer(server)
		a.samples = append(a.samples, &sample{map[int]procs.Status{}, map[int]map[int]*thread{}, map[int]verdict.Usage{}})
		return len(a.samples) <= 2
	}
	switch {
	case len(a.samples) == 0:
		return false
	case line == "":
		return true
	case line[0] == '@':
		return a.readRemark(strings.Split(line, " "))
	case line[0] == 'l':
		return a.readFile(line)
	}
	match := procLine.FindStringSubmatch(line[:min(len(line), longestPrefix)])
	if match != nil {
		a.readProc(integer(match[1]), integer(match[2]), match[3], line[len(match[0]):])
	}
	return match != nil
}

func (a *answer) readRemark(words []string) bool {
	key, words := words[0], words[1:]
	rest := func(from int) string { return shown(strings.Join(words[from:], " ")) }
	switch count := len(words); {
	case key == "@partial":
		a.machine.Partial = true
	case key == "@job":
		for _, pid := range words {
			a.wrappers = append(a.wrappers, integer(pid))
		}
	case key == "@root":
		a.privileged = true
	case key == "@unfinished":
		a.unfinished = true
	case key == "@strangers":
		for _, file := range words {
			a.machine.Strangers[integer(strings.TrimSuffix(file, "/environ"))] = true
		}
	case key == "@inet" && count == 5:
		a.readInet(words)
	case key == "@unix" && count >= 2:
		a.readUnix(words)
	case key == "@terminal" && count >= 1:
		a.machine.Terminals[words[0]] = verdict.TerminalMode{Silent: strings.Contains(rest(1), "-echo"), Raw: strings.Contains(rest(1), "-icanon")}
	case key == "@mount" && count >= 4:
		tid := integer(words[0])
		a.machine.Mounts[tid] = append(a.machine.Mounts[tid], verdict.Mount{Named: words[1] == "named", Type: shown(words[2]), Point: rest(3)})
	case key == "@session" && count >= 1:
		a.sessions[integer(words[0])] = rest(1)
	default:
		return count >= 1 && a.locks.read(key, words)
	}
	return true
}

func (a *answer) readProc(pid, tid int, file, text string) {
	s := a.samples[len(a.samples)-1]
	if tid != 0 {
		s.readThread(pid, tid, file, text)
		return
	}
	key, value, _ := strings.Cut(text, ":")
	usage := s.usage[pid]
	switch fd, isInfo := strings.CutPrefix(file, "fdinfo/"); {
	case file == "stat":
		if status, background, valid := parseStat(pid, text); valid {
			s.processes[pid], usage.Background = status, background
		}
	case file == "io" && key == "rchar":
		usage.Read = uint64(integer(value))
	case file == "io":
		usage.Disk += uint64(integer(value))
	case file == "fd/":
		a.listing = pid
	case isInfo && key == "tfd":
		a.epolls[[2]int{pid, integer(fd)}] = append(a.epolls[[2]int{pid, integer(fd)}], integer(value))
	case isInfo:
		a.locks.opened[[2]int{pid, integer(fd)}] = integer(value)
	}
	s.usage[pid] = usage
}

func (s *sample) readThread(pid, tid int, file, text string) {
	if s.threads[pid] == nil {
		s.threads[pid] = map[int]*thread{}
	}
	if s.threads[pid][tid] == nil {
		s.threads[pid][tid] = &thread{state: procs.Running}
	}
	switch t := s.threads[pid][tid]; file {
	case "stat":
		if status, _, valid := parseStat(tid, text); valid {
			t.state = status.State
		}
	case "wchan":
		t.channel = text
	case "syscall":
		t.call = strings.Fields(text)
	case "status":
		t.switches = uint64(integer(text[strings.IndexByte(text, ':')+1:]))
	}
}

// parseStat also says whether the process is in the background of its terminal. A name with a newline comes cut.
func parseStat(pid int, text string) (status procs.Status, background, valid bool) {
	head, rest, _ := strings.CutLast(text, ") ")
	fields := strings.Fields(rest)
	if len(fields) < 20 {
		return status, false, false
	}
	// Numbered as in proc(5), where the state is the third.
	field := func(number int) int { return integer(fields[number-3]) }
	name := strings.TrimPrefix(head, strconv.Itoa(pid)+" (")
	status = procs.Status{
		PID: pid, Start: uint64(field(22)), Name: name[:min(len(name), maxName)], State: procs.StateOf(fields[0]),
		Parent: field(4), Group: field(5), Session: field(6), CPU: time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
	}
	const pseudoTerminals = 136 // their major device number
	if device := field(7); device>>8&0xfff == pseudoTerminals {
		status.Terminal = fmt.Sprintf("/dev/pts/%d", device&0xff|device>>20<<8)
	}
	return status, status.Terminal != "" && field(8) != status.Group, true
}

// readFile takes a line of ls -l, where a link's mode shows the descriptor's direction.
func (a *answer) readFile(line string) bool {
	left, target, found := strings.Cut(line, " -> ")
	words := strings.Fields(left)
	if !found || len(words) < 2 || len(words[0]) < 3 {
		return false
	}
	a.files[a.listing] = append(a.files[a.listing], procs.File{
		FD: integer(words[len(words)-1]), Target: shown(target), Read: words[0][1] == 'r', Write: words[0][2] == 'w',
		Master: strings.HasSuffix(target, "/ptmx"),
	})
	return true
}

func integer(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text))
	return n
}

// shown makes a target's text fit for a message.
func shown(text string) string {
	if len(text) > maxPath {
		text = text[:maxPath] + "..."
	}
	return procs.Printable(text)
}
