package remote

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// stat is a process that started so many seconds before the probe.
func stat(pid int, name, state string, parent, age int) string {
	return fmt.Sprintf("%d/stat:%[1]d (%s) %s %d 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d 0 0\n", pid, name, state, parent, 1e6-100*age)
}

func descriptor(pid int, mode, target string) string {
	return fmt.Sprintf("%d/fd/:\n%s 1 0 0 64 Jan 2 10:00 1 -> %s\n", pid, mode, target)
}

// printed is a probe's output, on a connection with these other processes.
func printed(processes, details string) string {
	sample := "@sample 10\n" + stat(10, "sshd-session", "S", 1, 900) + stat(99, "sh", "S", 10, 0) + processes
	return "Welcome!\n@probe 99 x86_64\n" + sample + sample + details + "@end\n"
}

// explain takes a client that is a minute old.
func explain(text, mark string) (Observation, error) {
	id, _ := procs.Identify(os.Getpid())
	client := Client{ID: id, Host: "web1", mark: mark}
	a, err := parse(strings.NewReader(text))
	if err != nil {
		return Observation{}, err
	}
	a.began = id.Started().Add(time.Minute)
	seen, err := newScene(a, []Client{client})
	if err != nil {
		return Observation{}, err
	}
	return seen.explain(client), nil
}

var threeSessions = printed(
	stat(15, "older", "S", 10, 300)+stat(20, "df) R (", "D", 10, 60)+stat(30, "sudo", "S", 10, 59), "@session 20 ansible-tmp-1\n@session 30 ansible-tmp-2\n",
)

func TestASessionIsKnownByItsMarkOrElseDoubted(t *testing.T) {
	if got, _ := explain(threeSessions, "ansible-tmp-2"); !strings.Contains(got.Cause, "sudo (pid 30)") || !strings.Contains(got.Cause, "hidden") || len(got.processes) != 1 {
		t.Errorf("got %+v", got)
	}
	got, _ := explain(threeSessions, "")
	if got.Kind != verdict.UninterruptibleIO || !strings.HasPrefix(got.Cause, "df) R ( (pid 20)") || !strings.Contains(got.Cause, "another host's") || got.Kill(t.Context()) == nil {
		t.Errorf("got %+v", got)
	}
}

var lockedOut = printed(stat(20, "dpkg", "S", 10, 60)+stat(7, "upgrader", "S", 1, 999), "@locked 7 fe:00:55\n@blocked 20 fe:00:55\n")

func TestALockIsFoundAlthoughItsWaiterIsHidden(t *testing.T) {
	if got, _ := explain(lockedOut, ""); got.Kind != verdict.LockWait || !strings.HasSuffix(got.Cause, "inode 55 held by upgrader (pid 7)") {
		t.Errorf("got %+v", got)
	}
}

func TestALeakIsCertainOnlyWithAHolderInACompleteTable(t *testing.T) {
	daemon, writes := stat(40, "daemon", "S", 1, 59), descriptor(40, "l-wx------", "pipe:[5]")
	for name, test := range map[string]struct {
		text  string
		fails bool
	}{
		"an idle holder":           {printed(daemon, writes), true},
		"no holder":                {printed("", ""), false},
		"a hidden holder":          {printed(daemon, ""), false},
		"a partial table":          {printed(daemon, writes+"@partial\n"), false},
		"a holder on a CPU":        {printed(stat(40, "daemon", "R", 1, 59), writes), false},
		"a hidden orphan on a CPU": {printed(daemon+stat(41, "root's", "R", 1, 59), writes), false},
		"one that ended, for root": {printed(daemon+stat(41, "cron", "R", 1, 1), writes+"@root\n"), true},
		"an older holder":          {printed(stat(40, "daemon", "S", 1, 100), writes), false},
		"a pipe to someone else":   {printed(daemon+stat(41, "logger", "S", 1, 59), writes+descriptor(41, "lr-x------", "pipe:[5]")), false},
		"a command that runs on":   {printed(daemon+stat(20, "sleep", "S", 10, 60), writes), false},
	} {
		got, err := explain(test.text, "")
		if fails := got.Leak != nil && got.Leak.Certain && !got.Leak.Working; err != nil || fails != test.fails {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAGarbledOrEndlessAnswerIsRefused(t *testing.T) {
	after := func(start string, rest endless) io.Reader { return io.MultiReader(strings.NewReader(start), rest) }
	for name, test := range map[string]struct {
		answer io.Reader
		want   error
	}{
		"no probe":      {strings.NewReader("% Invalid input\n"), errNoProbe},
		"no /proc":      {strings.NewReader("@probe 9 amd64\n@end\n"), errNoProc},
		"cut short":     {strings.NewReader(strings.TrimSuffix(lockedOut, "@end\n")), errGarbled},
		"noise":         {strings.NewReader(printed("\x1b[2J\n", "")), errGarbled},
		"many samples":  {after("@probe 9 x86_64\n", "@sample 1\n"), errGarbled},
		"endless menu":  {endless("Choose: \n"), errChatter},
		"endless line":  {endless("xxxxxxxx"), errEndless},
		"endless table": {after("@probe 9 x86_64\n@sample 1\n", endless(stat(5, "x", "S", 1, 1))), errEndless},
	} {
		if _, err := parse(test.answer); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestParseArguments(t *testing.T) {
	for line, want := range map[string][3]string{
		`ssh|-C|-o|ControlPath="/a b"|-o|ControlPath=/second|-tt|web1|/bin/sh -c x`: {"web1", "/a b", "/bin/sh -c x"},
		`ssh|-vvp|22|-ocontrolpath /c|-l|me|me@10.0.0.1`:                            {"10.0.0.1", "/c"},
		`ssh|-oControlPath=/c|-S|/s|-s|--|-odd|sftp`:                                {"-odd", "/s", "sftp"},
		`ssh|-o`: {},
	} {
		if host, socket, command := parseArguments(strings.Split(line, "|")); [3]string{host, socket, command} != want {
			t.Errorf("%s: got %q, %q and %q", line, host, socket, command)
		}
	}
}

func TestOnlyShellCommandsAllowALook(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {"/bin/sh -c 'echo ~'", "apt-get -y install python3", "./start &", "sleep 90 & echo started", "server >/dev/null 2>&1", "mydaemon --serve &"},
		false: {
			"show running-config | include ntp", "/system resource print", "conf t ; banner motd & hi & ; end", "copy http://a/b?c&d flash:", "sh ver", "",
			"PowerShell -NoProfile -EncodedCommand AAAA", "ping -n 90 x & echo done", `./setup.exe /S`, "chcp.com 65001 >nul 2>&1 && dir",
		},
	} {
		for _, line := range lines {
			if parseCommand(line).posix != want {
				t.Errorf("%q: wanted %v", line, want)
			}
		}
	}
}

func TestOnlySudoWithNoPasswordIsBorrowed(t *testing.T) {
	const rest = ` /bin/sh -c '"'"'echo BECOME-SUCCESS-abc ; python3'"'"' && sleep 0'`
	for line, want := range map[string]string{
		`/bin/sh -c 'sudo -H -S -n  -u root` + rest:                                       "root",
		`sudo -H -S -n -u www-data` + rest:                                                "www-data",
		`/bin/sh -c 'sudo -H -S  -p "[sudo via ansible, key=a] password:" -u root` + rest: "",
		`/bin/sh -c 'su root -c 'sudo -n -u root` + rest:                                  "",
		`/bin/sh -c 'sudo -n -u $(reboot)` + rest:                                         "",
		`sudo -n -u root make install`:                                                    "",
	} {
		if got := parseCommand(line).sudoUser; got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestAScriptCrossesAnyLoginShellUnchanged(t *testing.T) {
	line := commandLine(`printf '%s\n' "it's !! $((1+1))" '\$x'`+"\n", "")
	output, err := exec.Command("/bin/sh", "-c", line).Output()
	if string(output) != "it's !! 2\n\\$x\n" || strings.ContainsAny(line, "\n!") || strings.Count(line, "'") != 2 {
		t.Errorf("got %q, %v from %s", output, err, line)
	}
}

func TestALockThatIsLetGoDuringTheLookIsNamedByNobody(t *testing.T) {
	// Of this /proc's one lock holder, the descriptor's details were still there and its link is gone.
	proc := t.TempDir()
	for name, text := range map[string]string{
		"locks": "", "7/stat": "7 (holder) S", "7/fdinfo/3": "lock:\t1: FLOCK  ADVISORY  WRITE 7 00:19:244 0 EOF\n", "20/cmdline": "sleep\x009\x00",
	} {
		path := filepath.Join(proc, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	functions, _, _ := strings.CutLast(probeScript, "\nprobe <")
	named := func() bool {
		shell := exec.Command("/bin/sh", "-c", functions+"\nown=20 lockers=7; locks")
		shell.Dir = proc
		output, _ := shell.Output() // its status is that of the last optional step
		return strings.Contains(string(output), "@named 244 20/")
	}
	if named() {
		t.Error("a command that has nothing to do with the lock counts as naming it")
	}
	if err := errors.Join(os.Mkdir(proc+"/7/fd", 0o700), os.Symlink("sleep", proc+"/7/fd/3")); err != nil || !named() {
		t.Error("a command that does name it does not count", err)
	}
}

func FuzzProbeOutput(f *testing.F) {
	f.Add(threeSessions)
	f.Add(lockedOut)
	f.Add(printed(stat(20, "sh\x1b", "S", 10, 60)+"20/task/20/stat:"+stat(20, "sh", "S", 10, 60)[8:]+"20/task/20/wchan:do_select\n20/task/20/syscall:23 0x2 -\n",
		descriptor(20, "lrwx------", "socket:[1]")+"@unix 1 /run/\x1b users:((\"\r\",pid=1,fd=2))\n@inet 2 net/tcp 0100007F:16 0100007F:17 01\n@mount 20 named nfs /a\n"))
	f.Fuzz(func(t *testing.T, text string) {
		parseArguments(strings.Split(text, " "))
		observation, _ := explain(text, "")
		if observation.Certainty == verdict.Proven || strings.ContainsAny(fmt.Sprint(observation.Finding), "\x1b\r\x00") {
			t.Errorf("got %q", fmt.Sprint(observation.Finding))
		}
	})
}
