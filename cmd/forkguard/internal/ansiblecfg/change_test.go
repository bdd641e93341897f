package ansiblecfg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestApplyRefusesAFileThatChangedMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), fileName)
	must(t, os.WriteFile(path, []byte("first"), 0o600))
	change, err := openChange(path)
	must(t, err, os.WriteFile(path, []byte("theirs"), 0o600))
	change.after = "ours"
	err = change.Apply()
	if text, _ := os.ReadFile(path); err == nil || string(text) != "theirs" {
		t.Errorf("%q, %v", text, err)
	}
}

func TestNoNewFileHidesTheSystems(t *testing.T) {
	home, project, system := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), fileName)
	t.Setenv("HOME", home)
	t.Setenv("ANSIBLE_CONFIG", "~/missing.cfg")
	t.Chdir(project)
	must(t, os.WriteFile(system, nil, 0o600))
	where := newSearch(system)
	if got := where.target(""); got != system {
		t.Errorf("the target is %s", got)
	}
	for _, path := range []string{home + "/missing.cfg", project + "/ansible.cfg", project + "/sub/ansible.cfg", home + "/.ansible.cfg"} {
		if err := where.mayCreate(path); err == nil || !strings.Contains(err.Error(), system) {
			t.Errorf("%s: %v", path, err)
		}
	}
	must(t, where.mayCreate(project+"/other.cfg"))
}

func TestUnsupportedInstallationsAreNamed(t *testing.T) {
	for answer, reason := range map[string]string{
		"ansible-playbook 2.8.20\n  python version = 3.6.8 (default)\n": "2.9 or later",
		"ansible-playbook 2.9.27\n  python version = 2.7.5 (default)\n": "Python 2.7.5",
		"hello\n": "2.9 or later",
	} {
		if err := new(Ansible).readVersion(answer); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: %v", answer, err)
		}
	}
}
