package procs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func start(t *testing.T, command *exec.Cmd) int {
	t.Helper()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	return command.Process.Pid
}

// await returns a snapshot of pid's tree once test passes on it.
func await(t *testing.T, pid int, test func(*Collector) bool) *Collector {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		table, err := ReadTable()
		if err != nil {
			t.Fatal(err)
		}
		collector := NewCollector(table)
		if collector.AddTree(pid); test(collector) {
			return collector
		}
	}
	t.Fatal("the process never got there")
	return nil
}

func TestAnAwkwardNameDoesNotShiftTheFields(t *testing.T) {
	const name = "a) Z 1 (\n\x1bb"
	sleep, _ := exec.LookPath("sleep")
	link := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(sleep, link); err != nil {
		t.Fatal(err)
	}
	pid := start(t, &exec.Cmd{Path: link, Args: []string{"sleep", "600"}})
	process := await(t, pid, func(c *Collector) bool { return c.Processes[pid].Threads[0].Wait.Call == Sleep }).Processes[pid]
	if process.Name != name || process.Parent != os.Getpid() || process.Group != pid || process.User != os.Geteuid() {
		t.Errorf("got %+v", process.Status)
	}
	if got := Printable(Printable(name + `\"`)); got != `a) Z 1 (\n\x1bb\"` {
		t.Errorf("printed as %s", got)
	}
	if age := time.Since(process.Started()); age < -time.Second || age > time.Minute {
		t.Errorf("it is said to be %v old", age)
	}
}

func TestAnIdentityDoesNotPassToAnotherProcess(t *testing.T) {
	id, err := Identify(os.Getpid())
	if err != nil || !id.Alive() {
		t.Fatal(id, err)
	}
	id.Start--
	if _, err := id.Status(); !errors.Is(err, ErrGone) || id.Alive() {
		t.Errorf("got %v", err)
	}
}

func TestAnOrphanIsFoundAsAHolderByProcAndByLsof(t *testing.T) {
	pid := start(t, exec.Command("sh", "-c", "(sleep 600 &) | cat"))
	self, _ := Identify(os.Getpid())
	var reader, holder *Process
	await(t, pid, func(c *Collector) bool {
		tree := c.Tree(pid)
		if reader = tree[len(tree)-1]; len(tree) != 2 || reader.Name != "cat" || reader.Threads[0].Wait.Call != Transfer {
			return false
		}
		c.SearchMachine([]int{reader.PID}, self)
		for _, process := range c.Processes {
			if process.Name == "sleep" {
				holder = process
			}
		}
		return holder != nil
	})
	wanted := reader.Threads[0].Wait.Files[0]
	if len(holder.Holds) != 1 || !holder.Holds[0].Answers(Transfer, wanted) || reader.Holds[0].Answers(Transfer, wanted) {
		t.Errorf("%+v is held as %+v", wanted, holder.Holds)
	}
	if !KeepsHolding(holder.PID, holder.Holds[0])() || KeepsHolding(reader.PID, holder.Holds[0])() {
		t.Error("the recheck is wrong")
	}

	output, err := exec.Command("lsof", append([]string{"-p", strconv.Itoa(reader.PID) + "," + strconv.Itoa(holder.PID)}, lsofArguments...)...).Output()
	if err != nil {
		t.Fatal("this test needs lsof:", err)
	}
	listed := parseLsof(string(output))
	answers := func(f File) bool { return f.Answers(Transfer, wanted) }
	if at := slices.IndexFunc(listed[holder.PID], answers); at < 0 || listed[holder.PID][at].FD != 1 || slices.ContainsFunc(listed[reader.PID], answers) {
		t.Errorf("%+v is not matched in %+v", wanted, listed)
	}
}

func TestLsofPairsTheEndsOfAMacOSPipe(t *testing.T) {
	files := parseLsof("p1\nfcwd\ntDIR\nn/\nf0\na \ntPIPE\nd0xbb\nn->0xaa\np2\nf9\na \ntPIPE\nd0xaa\nn->0xbb\nf10\ntPIPE\nd0xcc\nn\n")
	if len(files[1]) != 1 || !files[2][0].Answers(Unseen, files[1][0]) || files[1][0].Answers(Unseen, files[1][0]) || files[2][1].Target != "pipe:[0xcc]" {
		t.Errorf("got %+v", files)
	}
}

func TestTheOtherEndOfASocketIsFound(t *testing.T) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(ends[0])
	defer syscall.Close(ends[1])
	if got, want := peerOf(readLink(os.Getpid(), ends[0]).Target), readLink(os.Getpid(), ends[1]).Target; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzProcessFiles(f *testing.F) {
	for _, name := range []string{"status", "syscall", "fdinfo/0"} {
		text, _ := readFile(os.Getpid(), name)
		f.Add(text)
	}
	f.Add("flags:\t02\nlock:\t1: FLOCK  ADVISORY  WRITE 7 fe:00:9 0 EOF\ntfd: 5 events: 19 data: 5\nID: 0\nsignal: 9/0000\n")
	f.Add("23 0x7fffffff 0x1 0x1 0x0 0x0 0x0 0x1 0x1\n")
	f.Add("p1\nf0\nar\ntFIFO\ni7\nnpipe\n")
	f.Fuzz(func(t *testing.T, text string) {
		parseStatus(text)
		parseEpoll(text)
		parseTimers(text)
		parseLsof(text)
		if file := parseInfo(File{}, text); !file.Read && !file.Write {
			t.Error("a descriptor with no direction could hide a holder")
		}
		if wait := decode(os.Getpid(), os.Getpid(), text); wait.Call == Transfer && len(wait.Files) == 0 {
			t.Error("a wait on no descriptor would count as closed")
		}
		if shown := Printable(text); Printable(shown) != shown || slices.ContainsFunc([]rune(shown), func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("printed as %q", shown)
		}
	})
}
