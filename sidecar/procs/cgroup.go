package procs

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// cgroups lists the directories of our cgroup, which the whole run shares, and of its ancestors, for a controller.
// It may be on only for an ancestor, and a container may have its own cgroup
// mounted as the top, so not all of them exist.
func cgroups(root fs.FS, controller string) (dirs []string) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		mount := "sys/fs/cgroup"
		switch {
		case len(fields) < 3:
			continue
		case slices.Contains(strings.Split(fields[1], ","), controller): // version 1
			mount = filepath.Join(mount, controller)
		case fields[1] != "":
			continue
		}
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			dirs = append(dirs, filepath.Join(mount, group))
			if group == "/" {
				break
			}
		}
	}
	return dirs
}

// numberAfter returns the number that follows a prefix on a line of text.
func numberAfter(text []byte, prefix string) (int, bool) {
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			if words := strings.Fields(rest); len(words) > 0 {
				value, err := strconv.Atoi(words[0])
				return value, err == nil
			}
		}
	}
	return 0, false
}

func readNumber(root fs.FS, file, prefix string) (int, bool) {
	text, _ := fs.ReadFile(root, file)
	return numberAfter(text, prefix)
}
