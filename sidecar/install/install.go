// Package install finds the Python shim that was installed with this binary.
package install

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MarkVariable names a file to which each guarded controller appends a line.
const MarkVariable = "FORKGUARD_RUN_MARK"

// Shim is an installed forkguard package.
type Shim struct {
	SitePackages string // holds forkguard and ansible_collections
}

// Find locates the shim from this binary's own place.
func Find() (Shim, error) {
	binary, err := os.Executable()
	if err == nil {
		binary, err = filepath.EvalSymlinks(binary)
	}
	if err != nil {
		return Shim{}, fmt.Errorf("cannot tell where this binary is: %w", err)
	}
	return Beside(binary)
}

// Beside locates the shim of the binary at a path: either inside the package, as
// SITE/forkguard/bin/forkguard, or the copy that pip puts at PREFIX/bin/forkguard.
func Beside(binary string) (Shim, error) {
	prefix := filepath.Dir(filepath.Dir(binary))
	candidates := []string{filepath.Dir(prefix)}
	for _, pattern := range []string{"lib*/python*/site-packages", "lib*/python*/dist-packages", "lib/python"} {
		matches, _ := fs.Glob(os.DirFS(prefix), pattern) // the prefix itself is no pattern
		for _, match := range matches {
			candidates = append(candidates, filepath.Join(prefix, match))
		}
	}
	for _, site := range candidates {
		shim := Shim{SitePackages: site}
		if _, err := os.Stat(filepath.Join(shim.HookDir(), "sitecustomize.py")); err == nil {
			return shim, nil
		}
	}
	return Shim{}, fmt.Errorf("the forkguard Python package is not installed beside %s; "+
		"install forkguard with pip and use the command that comes with it", binary)
}

// HookDir guards every Ansible controller that has it on PYTHONPATH.
func (s Shim) HookDir() string { return filepath.Join(s.SitePackages, "forkguard", "hook") }

// Env returns env with the hook first on PYTHONPATH. A markFile may be empty.
func (s Shim) Env(env []string, markFile string) []string {
	path := s.HookDir()
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		// An empty element would put the working directory on sys.path.
		if name == "PYTHONPATH" && value != "" {
			path = s.HookDir() + string(filepath.ListSeparator) + value
		}
		return name == "PYTHONPATH" || name == MarkVariable && markFile != ""
	})
	if markFile != "" {
		env = append(env, MarkVariable+"="+markFile)
	}
	return append(env, "PYTHONPATH="+path)
}
