package ansiblecfg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const answerWithin = time.Minute

// Ansible is the installation that `ansible-playbook` runs. It is asked, through
// its own commands, wherever its answer could differ from a guess.
type Ansible struct {
	Playbook string // the path of ansible-playbook
	Version  string
	Python   string
	home     string // the directory that holds the package
	minor    int    // of version 2
}

// findAnsible looks on PATH, and then beside forkguard, for a virtualenv that is not active.
func findAnsible(ctx context.Context) (*Ansible, error) {
	path, err := exec.LookPath("ansible-playbook")
	if self, unknown := os.Executable(); err != nil && unknown == nil {
		path, err = exec.LookPath(filepath.Join(filepath.Dir(self), "ansible-playbook"))
	}
	if err != nil {
		return nil, errors.New("ansible-playbook is not on PATH: install Ansible, or activate its virtualenv")
	}
	a := &Ansible{Playbook: path}
	// It would not even tell its version under a configuration that it rejects.
	empty, err := os.CreateTemp("", "forkguard-*.cfg")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = empty.Close(), os.Remove(empty.Name()) }()
	answer, err := a.ask(ctx, fileAlone(empty.Name()), "ansible-playbook", "--version")
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, err)
	}
	return a, a.readVersion(answer)
}

func (a *Ansible) readVersion(answer string) error {
	// "ansible-playbook 2.9.27", or "ansible-playbook [core 2.21.6]"
	banner := strings.TrimPrefix(lineAfter(answer, "ansible-playbook "), "[core ")
	a.Version, _, _ = strings.Cut(strings.Replace(banner, "]", " ", 1), " ")
	a.Python, _, _ = strings.Cut(lineAfter(answer, "python version = "), " ")
	a.home = filepath.Dir(lineAfter(answer, "ansible python module location = "))
	if _, err := fmt.Sscanf(a.Version, "2.%d", &a.minor); err != nil || a.minor < 9 {
		return fmt.Errorf("%s is version %q, and forkguard needs Ansible 2.9 or later", a.Playbook, a.Version)
	}
	var major, minor int
	if _, err := fmt.Sscanf(a.Python, "%d.%d", &major, &minor); err == nil && (major < 3 || major == 3 && minor < 6) {
		return fmt.Errorf("%s runs on Python %s, and forkguard needs 3.6 or later (`forkguard diagnose` works with any)",
			a.Playbook, a.Python)
	}
	return nil
}

// lineAfter returns the rest of the first line that starts with prefix.
func lineAfter(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, has := strings.CutPrefix(strings.TrimSpace(line), prefix); has {
			return rest
		}
	}
	return ""
}

// callbackKeys and collectionKeys are the spellings that this version reads, the one that wins first.
func (a *Ansible) callbackKeys() []string   { return a.spellings(callbackKeys, 11, 15) }
func (a *Ansible) collectionKeys() []string { return a.spellings(collectionKeys, 10, 19) }

func (a *Ansible) spellings(newAndOld []string, newSince, oldGone int) []string {
	switch {
	case a.minor < newSince:
		return newAndOld[1:]
	case a.minor < oldGone:
		return newAndOld
	}
	return newAndOld[:1]
}

func variable(key string) string { return "ANSIBLE_" + strings.ToUpper(key) }

// override returns the environment variable that replaces the file's value for
// these keys, if there is one and it lacks item.
func override(keys []string, item string) string {
	for _, key := range keys {
		if value, set := os.LookupEnv(variable(key)); set {
			if strings.Contains(value, item) {
				return ""
			}
			return variable(key)
		}
	}
	return ""
}

// fileAlone is the environment in which Ansible reads one file, without the variables that would hide what it says.
func fileAlone(config string) []string {
	env := os.Environ()
	for _, key := range slices.Concat(callbackKeys, collectionKeys) {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, variable(key)+"=") })
	}
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, inventoryVariable+"=") })
	return append(env, "ANSIBLE_CONFIG="+config)
}

// ask returns what one of Ansible's commands prints, or its complaint as an error.
func (a *Ansible) ask(ctx context.Context, env []string, tool string, args ...string) (string, error) {
	answer, complaint, err := a.run(ctx, env, tool, args...)
	if err != nil {
		return "", errors.New(cmp.Or(gist(complaint), tool+": "+err.Error()))
	}
	return answer, nil
}

func (a *Ansible) run(ctx context.Context, env []string, tool string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	command := exec.CommandContext(ctx, filepath.Join(filepath.Dir(a.Playbook), tool), args...)
	command.Env = append(slices.Clip(env), "ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_NOCOWS=1",
		"ANSIBLE_VERBOSITY=0", "ANSIBLE_DEBUG=0", "ANSIBLE_LOG_PATH="+os.DevNull)
	// With no terminal, a prompt fails at once where it would wait unseen.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = 2 * time.Second
	var out, complaint bytes.Buffer
	command.Stdout, command.Stderr = &out, &complaint
	switch err = command.Run(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", "", fmt.Errorf("no answer in %v", answerWithin)
	case errors.Is(err, exec.ErrWaitDelay):
		err = nil // a plugin's daemon still holds the output
	}
	return out.String(), complaint.String(), err
}

// gist is the part of Ansible's output that says what went wrong: from its
// error line to any traceback, or else, if that says nothing, the traceback's last line.
func gist(output string) string {
	output = strings.TrimSpace(output)
	lines := strings.Split(output, "\n")
	first := slices.IndexFunc(lines, func(line string) bool {
		line = strings.ToUpper(strings.TrimPrefix(line, "["))
		return strings.HasPrefix(line, "ERROR") || strings.HasPrefix(line, "FATAL") || strings.HasPrefix(line, "UNHANDLED")
	})
	if first < 0 {
		return lines[len(lines)-1]
	}
	message, _, _ := strings.Cut(strings.Join(lines[first:], "\n"), "Traceback (most recent call last)")
	if message = strings.Join(strings.Fields(message), " "); strings.HasSuffix(message, ":") {
		return lines[len(lines)-1]
	}
	return message
}

// settings returns Ansible's reading of a file, each value as Python prints it.
func (a *Ansible) settings(ctx context.Context, config string) (map[string]string, error) {
	dump, err := a.ask(ctx, fileAlone(config), "ansible-config", "dump")
	settings := map[string]string{}
	for line := range strings.Lines(dump) {
		name, rest, _ := strings.Cut(line, "(")
		if _, value, isSetting := strings.Cut(rest, ") = "); isSetting {
			settings[name] = strings.TrimSpace(value)
		}
	}
	return settings, err
}

const (
	collectionsSetting = "COLLECTIONS_PATHS"
	inventorySetting   = "INVENTORY_ENABLED"
	inventoryVariable  = "ANSIBLE_INVENTORY_ENABLED"
)

// needsEarlyPlugin reports whether forkguard is outside this Ansible's Python, which then never runs forkguard.pth.
func (a *Ansible) needsEarlyPlugin(collectionsPath, sitePackages string) bool {
	home, _ := filepath.EvalSymlinks(a.home)
	return home != sitePackages && strings.Contains(collectionsPath, sitePackages)
}

func (a *Ansible) callbacksSetting() string {
	if a.minor < 11 {
		return "DEFAULT_CALLBACK_WHITELIST"
	}
	return "CALLBACKS_ENABLED"
}

// findsCallback says whether the collections path, or sys.path, leads Ansible to the callback.
func (a *Ansible) findsCallback(ctx context.Context, env []string) bool {
	answer, err := a.ask(ctx, env, "ansible-doc", "--type", "callback", "--json", Callback)
	return err == nil && strings.Contains(answer, `"`+Callback+`"`)
}
