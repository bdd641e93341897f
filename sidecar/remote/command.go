package remote

import (
	"path"
	"regexp"
)

// marks matches the random names in Ansible's commands. It is an extended regular expression for grep too.
const marks = `BECOME-SUCCESS-[a-z]+|ansible-tmp-[0-9.-]+`

var (
	wrapped = regexp.MustCompile(`^((?:/[\w.-]+)*/(?:ba|da|a|k|z)?sh) -c `)
	// Ansible passes -n unless it has a password to give.
	passwordless = regexp.MustCompile(`^(?:\S+ -c ')?sudo(?: +-[A-Za-z]+)* +-[A-Za-z]*n[A-Za-z]*(?: +-[A-Za-z]+)* +-u (\w[\w.-]*) .*BECOME-SUCCESS-`)
	moduleFile   = regexp.MustCompile(`/AnsiballZ_([\w.]+)\.py\b`)
	pipedModule  = regexp.MustCompile(`python[\d.]*['"]*(?: && sleep 0')?$`)
	mark         = regexp.MustCompile(marks)

	// A raw command goes as it was written, perhaps to a switch or to Windows. These are the signs that it is for
	// a POSIX shell: one of its programs, a program's path, or syntax that neither of the others has.
	shellText = regexp.MustCompile(`^[( ]*(?:(?:apk|apt|apt-get|bash|dnf|dpkg|flock|nohup|pacman|setsid|sleep|sudo|systemctl|yum|zypper) ` +
		`|(?:\.|/bin|/sbin|/usr|/opt|/etc|/home|/tmp)/)|> ?/dev/null|^[^|]* &\s*$`)
	windowsText = regexp.MustCompile(`(?i)powershell|pwsh|chcp|\.(?:exe|bat|cmd|ps1)\b|\b[a-z]:\\|> ?nul\b`)
)

// command is all that is kept of the command line that Ansible sent, which may hold secrets.
type command struct {
	posix    bool
	shell    string // the program that Ansible wrapped it in
	sudoUser string // whom it becomes by sudo with no password
	module   string
	piped    bool // it is Python reading a module, whose name does not show
	mark     string
}

func parseCommand(line string) command {
	c := command{shell: submatch(wrapped, line), sudoUser: submatch(passwordless, line), module: submatch(moduleFile, line), mark: mark.FindString(line)}
	c.posix = c.shell != "" || shellText.MatchString(line) && !windowsText.MatchString(line)
	if c.shell != "" {
		c.shell, c.piped = path.Base(c.shell), pipedModule.MatchString(line)
	}
	return c
}

func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
