// Command launcher is the `forkguard` that pip puts on PATH. It becomes the real
// binary, which lies in the Python package. A wheel cannot hold a link, a second
// copy would double its size, and a shell script would alter the environment.
package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

// Where pip's schemes put packages, from the folder above the scripts.
var packageFolders = []string{
	"lib*/python*/*-packages", // virtualenvs, --user, --prefix, Debian
	"lib/python",              // --home
	".",                       // --target
}

func main() {
	fmt.Fprintln(os.Stderr, "forkguard:", launch())
	os.Exit(2)
}

// launch returns only if it fails.
func launch() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if self, err = filepath.EvalSymlinks(self); err != nil {
		return err
	}
	prefix := filepath.Dir(filepath.Dir(self))
	found := latestInstalled(os.DirFS(prefix))
	if found == "" {
		return fmt.Errorf("%s only starts the binary in the forkguard package, and there is none under %s: "+
			"reinstall it, or link to this file instead of copying it", self, prefix)
	}
	binary := filepath.Join(prefix, found)
	return fmt.Errorf("cannot start %s: %w", binary, syscall.Exec(binary, os.Args, os.Environ()))
}

// latestInstalled picks among the Pythons that share a prefix. The last
// installation is the one that wrote this launcher.
func latestInstalled(prefix fs.FS) string {
	var latest string
	var installed time.Time
	for _, folder := range packageFolders {
		matches, _ := fs.Glob(prefix, path.Join(folder, "forkguard/bin/forkguard")) // fails only on a bad pattern
		for _, match := range matches {
			if info, err := fs.Stat(prefix, match); err == nil && (latest == "" || info.ModTime().After(installed)) {
				latest, installed = match, info.ModTime()
			}
		}
	}
	return latest
}
