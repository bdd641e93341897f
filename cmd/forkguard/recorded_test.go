package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"forkguard/sidecar/record"
)

func TestChooseRecord(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	if _, err := chooseRecord(""); err == nil {
		t.Error("chose from an empty store")
	}
	dir := record.DirIn(state)
	must(t, os.MkdirAll(dir, 0o700))
	for id, pid := range map[string]int{"a-1": 7003, "a-22": 7004, "b-333": 7005} {
		header := fmt.Appendf(nil, `{"run": {"version": 1, "id": %q, "controller_pid": %d}}`, id, pid)
		must(t, os.WriteFile(filepath.Join(dir, id+".jsonl"), header, 0o600))
	}
	for name, id := range map[string]string{"": "b-333", "a-1": "a-1", "a-2": "a-22", "7003": "a-1"} {
		if path, err := chooseRecord(name); err != nil || path != filepath.Join(dir, id+".jsonl") {
			t.Errorf("%q: %s, %v", name, path, err)
		}
	}
	for _, name := range []string{"a", "c", "1"} {
		if path, err := chooseRecord(name); err == nil {
			t.Errorf("%q: chose %s", name, path)
		}
	}
}
