package ansiblecfg

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const maxFileBytes = 1 << 20

// Change is an edit to one file that has not been made yet.
type Change struct {
	Path     string
	Creates  bool
	Deletes  bool
	Warnings []string

	before, after string
}

// openChange starts from the file as it is; one that does not exist is empty.
func openChange(path string) (*Change, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which does not exist", path, target)
		}
		return &Change{Path: path, Creates: true}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is over %d MiB, too long for an Ansible configuration", path, maxFileBytes>>20)
	}
	text, err := os.ReadFile(path)
	return &Change{Path: path, before: string(text), after: string(text)}, err
}

// Needed is false when the file is already as asked.
func (c *Change) Needed() bool { return c.before != c.after }

// Diff is the change in unified form.
func (c *Change) Diff() string {
	from, to := c.Path, c.Path
	if c.Creates {
		from = os.DevNull
	}
	if c.Deletes {
		to = os.DevNull
	}
	return udiff.Unified(from, to, c.before, c.after)
}

// Apply replaces the file, or the one that it links to, in one step.
func (c *Change) Apply() error {
	err := c.apply()
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s is untouched: %w. Run this as its owner, or copy it to your project and use --config", c.Path, err)
	} else if err != nil {
		return fmt.Errorf("%s is untouched: %w", c.Path, err)
	}
	return nil
}

func (c *Change) apply() error {
	// Ansible took a second or two to answer.
	now, err := openChange(c.Path)
	if err != nil {
		return err
	}
	if now.before != c.before {
		return errors.New("something else has just changed it; try again")
	}
	if c.Deletes {
		return os.Remove(c.Path)
	}
	real := c.Path
	if !c.Creates {
		if real, err = filepath.EvalSymlinks(c.Path); err != nil {
			return err
		}
	}
	pending, err := renameio.NewPendingFile(real,
		renameio.WithTempDir(filepath.Dir(real)), renameio.WithPermissions(0o644), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if !c.Creates {
		if err := copyOwnership(real, pending.File); err != nil {
			return err
		}
	}
	if _, err := pending.WriteString(c.after); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// copyOwnership gives the new file the old one's owner and its extended
// attributes, which hold access lists and SELinux labels.
func copyOwnership(from string, to *os.File) error {
	var old syscall.Stat_t
	if err := syscall.Stat(from, &old); err != nil {
		return err
	}
	if err := to.Chown(int(old.Uid), int(old.Gid)); err != nil {
		return fmt.Errorf("its owner and group cannot be kept: %w", errors.Unwrap(err))
	}
	buffer := make([]byte, 64<<10) // the kernel's limit for a list and for a value
	size, _ := unix.Listxattr(from, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		// Some belong to the system, which sets them itself.
		if size, err := unix.Getxattr(from, name, buffer); err == nil {
			_ = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
	}
	return nil
}
