// Package install finds the Python shim that was installed with this binary.
package install

import (
	"fmt"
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

// Find locates the shim from this binary, which is SITE/forkguard/bin/forkguard.
// The forkguard on PATH is a launcher that execs it.
func Find() (Shim, error) {
	binary, err := os.Executable()
	if err == nil {
		binary, err = filepath.EvalSymlinks(binary)
	}
	if err != nil {
		return Shim{}, fmt.Errorf("cannot tell where this binary is: %w", err)
	}
	shim := Shim{SitePackages: filepath.Dir(filepath.Dir(filepath.Dir(binary)))}
	if _, err := os.Stat(shim.Hook()); err != nil {
		return Shim{}, fmt.Errorf("the forkguard Python package is not installed beside %s; "+
			"install forkguard with pip and use the command that comes with it", binary)
	}
	return shim, nil
}

// HookDir guards every Ansible controller that has it on PYTHONPATH.
func (s Shim) HookDir() string { return filepath.Join(s.SitePackages, "forkguard", "hook") }

// Hook is the file in HookDir that Python runs as it starts.
func (s Shim) Hook() string { return filepath.Join(s.HookDir(), "sitecustomize.py") }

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
