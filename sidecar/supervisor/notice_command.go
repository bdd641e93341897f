package supervisor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// hostsInCommand bounds the hosts that one notice's command should name.
const hostsInCommand = 50

var plainWord = regexp.MustCompile(`^[\w.:@/+-]+$`)

// failCommand returns the command that fails these hosts' tasks in the run of that controller, ready to paste.
func failCommand(hosts []string, controller int) string {
	words := []string{"forkguard", "fail"}
	if slices.ContainsFunc(hosts, func(host string) bool { return strings.HasPrefix(host, "-") }) {
		words = append(words, "--")
	}
	for _, host := range hosts {
		if !plainWord.MatchString(host) {
			host = "'" + strings.ReplaceAll(host, "'", `'\''`) + "'"
		}
		words = append(words, host)
	}
	return fmt.Sprintf("%s %d", strings.Join(words, " "), controller)
}
