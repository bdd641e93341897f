package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"forkguard/sidecar/record"
)

// chooseRecord returns the path of the record that a user names: a file, a run id, a
// controller's pid, the start of one run id, or "" for the latest run.
func chooseRecord(name string) (string, error) {
	if name != "" && !record.IsRunID(name) {
		return name, nil
	}
	dir, err := record.Dir()
	if err != nil {
		return "", fmt.Errorf("cannot find the run records: %w", err)
	}
	records, err := record.List(dir)
	if err != nil {
		return "", err
	}
	pid, notPID := strconv.Atoi(name)
	var begun []string
	for _, stored := range records {
		if name == "" || name == stored.RunID {
			return stored.Path, nil
		}
		if notPID == nil {
			if header, err := stored.Header(); err == nil && header.ControllerPID == pid {
				return stored.Path, nil
			}
		}
		if strings.HasPrefix(stored.RunID, name) {
			begun = append(begun, stored.Path)
		}
	}
	switch _, missing := os.Stat(name); {
	case missing == nil:
		return name, nil
	case len(records) == 0:
		return "", fmt.Errorf("no guarded run has left a record in %s; `forkguard check` says whether runs are guarded", dir)
	case len(begun) == 0:
		return "", fmt.Errorf("no recorded run has the id or pid %s; `forkguard report --list` shows them", name)
	case len(begun) > 1:
		return "", fmt.Errorf("%d run ids start with %s; `forkguard report --list` shows them", len(begun), name)
	}
	return begun[0], nil
}
