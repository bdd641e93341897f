package ansiblecfg

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const fileName = "ansible.cfg"

// search is where Ansible looks for its file. It reads the first that it can, and no other.
type search struct {
	candidates []string
	ignored    string // a file in a world-writable working directory
}

func newSearch(system string) search {
	var s search
	if named, set := os.LookupEnv("ANSIBLE_CONFIG"); set {
		s.candidates = append(s.candidates, fileAt(expand(named)))
	}
	if cwd, err := unix.Getwd(); err == nil {
		local := filepath.Join(cwd, fileName)
		if info, err := os.Stat(cwd); err == nil && info.Mode()&0o002 == 0 {
			s.candidates = append(s.candidates, local)
		} else if readable(local) && !slices.Contains(s.candidates, local) {
			s.ignored = local
		}
	}
	if personal := expand("~/.ansible.cfg"); filepath.IsAbs(personal) {
		s.candidates = append(s.candidates, personal)
	}
	s.candidates = append(s.candidates, system)
	return s
}

func ansibleSearch() search { return newSearch("/etc/ansible/ansible.cfg") }

// expand is Python's expandvars, then expanduser.
func expand(path string) string {
	path = os.Expand(path, func(name string) string {
		if value, set := os.LookupEnv(name); set {
			return value
		}
		return "$" + name
	})
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if home, set := os.LookupEnv("HOME"); set {
		return home + path[1:]
	}
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return account.HomeDir + path[1:]
	}
	return path
}

// fileAt makes a path absolute, and takes a directory to mean the ansible.cfg in it.
func fileAt(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, fileName)
	}
	return path
}

func readable(path string) bool { return unix.Access(path, unix.R_OK) == nil }

func firstReadable(paths []string) string {
	if i := slices.IndexFunc(paths, readable); i >= 0 {
		return paths[i]
	}
	return ""
}

// inUse is the file that Ansible reads here, or "".
func (s search) inUse() string { return firstReadable(s.candidates) }

// target is the file to edit: the one named, the one in use, or else the first that Ansible looks for.
func (s search) target(named string) string {
	if named != "" {
		return fileAt(named)
	}
	if used := s.inUse(); used != "" {
		return used
	}
	return s.candidates[0]
}

// mayCreate refuses a new file that Ansible would read in place of an existing one.
func (s search) mayCreate(path string) error {
	var later []string
	if i := slices.Index(s.candidates, path); i >= 0 {
		later = s.candidates[i+1:]
	} else if filepath.Base(path) == fileName {
		// For runs from its directory it comes before the user's and the system's.
		later = s.candidates[max(0, len(s.candidates)-2):]
	}
	if hidden := firstReadable(later); hidden != "" {
		return fmt.Errorf("%s does not exist, and creating it would hide every setting in %s: "+
			"enable forkguard there, or copy that file first", path, hidden)
	}
	return nil
}

// warnings say why Ansible might not read path.
func (s search) warnings(path string) (warnings []string) {
	if s.ignored != "" {
		warnings = append(warnings, fmt.Sprintf("Ansible ignores %s because anyone may write to its directory. "+
			"Run `chmod o-w .`, or name the file in ANSIBLE_CONFIG.", s.ignored))
	}
	if used := s.target(""); path != s.ignored && !sameFile(path, used) {
		warnings = append(warnings, fmt.Sprintf("From here Ansible does not read %s. "+
			"It will where ANSIBLE_CONFIG names it, or, if it is an ansible.cfg, in its own directory.", path))
	}
	return warnings
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return a == b || (first != nil && second != nil && os.SameFile(first, second))
}
