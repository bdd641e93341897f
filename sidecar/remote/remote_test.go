package remote

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"forkguard/sidecar/verdict"
)

func stat(pid int, name, state string, parent, startedAt int) string {
	return fmt.Sprintf("%d (%s) %s %d 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d00 0 0\n", pid, name, state, parent, startedAt)
}

// printed is a probe's output at an uptime of 100 s, on a connection with these other processes.
func printed(stats, rest string) string {
	look := "@look 100.00 1.00\n@stat\n" + stat(10, "sshd-session", "S", 1, 5) + stat(99, "sh", "S", 10, 100) + stats + rest
	return "Welcome!@probe 99\n" + look + look + "@end\n"
}

func explain(text string, age time.Duration) verdict.Finding {
	var sight Sight
	if out := parse(text); out.complete {
		sight.take(out)
	}
	if sight.judge == nil {
		return verdict.Finding{}
	}
	return sight.command(age)
}

var twoSessions = printed(
	stat(20, "sh", "S", 10, 40)+stat(21, "df) R (", "D", 20, 40)+stat(30, "sudo", "S", 10, 90),
	"@wchan\n/proc/20/wchan:do_wait\n/proc/30/wchan:0\n",
)

func TestTheSessionIsChosenByItsAge(t *testing.T) {
	if old := explain(twoSessions, time.Minute); old.Kind != verdict.UninterruptibleIO || !strings.HasPrefix(old.Cause, "df) R ( (pid 21)") {
		t.Errorf("got %+v", old)
	}
	young := explain(twoSessions, 11*time.Second)
	if young.Kind != verdict.Waiting || strings.Contains(young.Cause, "working") || !strings.Contains(young.Evidence[0], "sudo (pid 30) waits on is hidden") {
		t.Errorf("got %+v", young)
	}
}

var lockedOut = printed(
	stat(20, "dpkg", "S", 10, 90)+stat(7, "upgrader", "S", 1, 1),
	"@locks\n1: POSIX  ADVISORY  WRITE 7 fe:00:55 0 EOF\n1: -> POSIX  ADVISORY  WRITE 20 fe:00:55 0 EOF\n",
)

func TestALockIsFoundAlthoughItsWaiterIsHidden(t *testing.T) {
	if got := explain(lockedOut, 10*time.Second); got.Kind != verdict.LockWait || !strings.HasSuffix(got.Cause, "inode 55 held by upgrader (pid 7)") {
		t.Errorf("got %+v", got)
	}
}

func TestASessionWithNoCommandIsALeak(t *testing.T) {
	if got := explain(printed("", ""), 10*time.Second); got.Kind != verdict.LeakedPipe {
		t.Errorf("got %+v", got)
	}
}

func TestADeadMasterIsAnErrorAndNoNewConnection(t *testing.T) {
	sight := Probe(context.Background(), t.TempDir()+"/100%", 30*time.Second)
	if sight.silent || sight.err == nil || strings.Contains(sight.err.Error(), "resolve") {
		t.Errorf("got %+v", sight)
	}
}

func TestParseArguments(t *testing.T) {
	for line, want := range map[string][2]string{
		`ssh|-C|-o|ControlPath="/a b"|-o|ControlPath=/second|-tt|web1|/bin/sh -c x`: {"web1", "/a b"},
		`ssh|-vvp|22|-ocontrolpath /c|-l|me|me@10.0.0.1|-o|ControlPath=/late`:       {"10.0.0.1", "/c"},
		`ssh|-oControlPath=/c|-S|/s|-s|--|-odd|sftp`:                                {"-odd", "/s"},
		`ssh|-o`: {},
	} {
		if host, socket := parseArguments(strings.Split(line, "|")); [2]string{host, socket} != want {
			t.Errorf("%s: got %q and %q", line, host, socket)
		}
	}
}

func FuzzProbeOutput(f *testing.F) {
	f.Add(twoSessions)
	f.Add(lockedOut)
	f.Add(printed(stat(20, "sh", "S", 10, 90), "@wchan\n/proc/20/wchan:pipe_read\n@files\n/proc/20/fd/:\nlr-x------ 1 0 0 64 Jan 2 10:00 3 -> pipe:[1]\n"))
	f.Fuzz(func(t *testing.T, text string) {
		parseArguments(strings.Split(text, " "))
		finding := explain(text, time.Minute)
		if finding.Certainty == verdict.Proven || strings.ContainsAny(fmt.Sprint(finding), "\x1b\r\x00") {
			t.Errorf("got %q", fmt.Sprint(finding))
		}
	})
}
