package remote

import (
	_ "embed"
	"fmt"
	"strings"
	"time"
)

var (
	//go:embed family.sh
	familyScript string
	//go:embed probe.sh
	probeScript string
	//go:embed kill.sh
	killScript string
)

// probeMark is a file that the top shell of each of our sessions holds open, so that no look takes another for a task.
const probeMark = "/proc/version"

// probeFor returns the probe for commands no older than age: the processes roots, an async job, or else those of its connection.
func probeFor(age time.Duration, roots []int, job string) string {
	return fmt.Sprintf("age=%d roots='%s' job='%s' mount_waits='%s' marks='%s'\n%s%s", int((age + 2*slack(age)).Seconds()),
		strings.Trim(fmt.Sprint(roots), "[]"), job, mountWaits, marks, familyScript, probeScript)
}

// commandLine wraps a script for a login shell of any family, which then sees no newline, quote or "!". It does not
// go on standard input, where a login script that asks a question would take it for the answer.
func commandLine(script, sudoUser string) string {
	var format strings.Builder
	for line := range strings.Lines(script) {
		if line = strings.TrimLeft(line, " "); strings.HasPrefix(line, "#") {
			continue
		}
		for _, c := range []byte(line) {
			if strings.IndexByte("\n\"'`$\\%!", c) >= 0 {
				fmt.Fprintf(&format, `\%03o`, c)
			} else {
				format.WriteByte(c)
			}
		}
	}
	run := "script | /bin/sh"
	if sudoUser != "" {
		run = fmt.Sprintf("script | sudo -n -u %s /bin/sh || %s", sudoUser, run)
	}
	return fmt.Sprintf(`/bin/sh -c 'script() { printf "%s"; }; test -r %s && exec 7<%[2]s; %s'`, &format, probeMark, run)
}
