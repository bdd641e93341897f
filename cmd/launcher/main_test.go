package main

import (
	"testing"
	"testing/fstest"
	"time"
)

const binary = "forkguard/bin/forkguard"

func TestFindsThePackageInEachScheme(t *testing.T) {
	for _, folder := range []string{
		"lib/python3.6/site-packages/", "lib64/python3.9/site-packages/", "lib/python3.11/dist-packages/",
		"lib/python/site-packages/", "lib/python/", "",
	} {
		if got := latestInstalled(fstest.MapFS{folder + binary: {}, "bin/forkguard": {}}); got != folder+binary {
			t.Errorf("in %q: found %q", folder, got)
		}
	}
}

func TestPrefersTheLatestInstallation(t *testing.T) {
	want := "lib/python3.12/site-packages/" + binary
	got := latestInstalled(fstest.MapFS{
		"lib/python3.11/site-packages/" + binary: {ModTime: time.Unix(1, 0)},
		want:                                     {ModTime: time.Unix(3, 0)},
		"lib/python3.9/site-packages/" + binary:  {ModTime: time.Unix(2, 0)},
	})
	if got != want {
		t.Errorf("found %q", got)
	}
}
