package inspect

import (
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// signsOfLife returns rechecks that the task is not stuck, if one of its own processes is in a
// wait that can end by itself. It takes the newest, as that is most likely the command proper.
func (s *inspection) signsOfLife(worker int) []procs.Recheck {
	tree := s.Tree(worker)
	var newest *procs.Process
	var mover procs.Thread
	for _, process := range tree {
		at := slices.IndexFunc(process.Threads, func(t procs.Thread) bool { return t.Wait.Open() })
		if at >= 0 && (newest == nil || process.Start >= newest.Start) {
			newest, mover = process, process.Threads[at]
		}
	}
	if newest == nil {
		return nil
	}
	rechecks := []procs.Recheck{procs.KeepsWaiting(newest, mover)}
	// The command may live on as an orphan, while the worker goes on to something else.
	if main := tree[0].Threads; len(main) > 0 && main[0].TID != mover.TID {
		rechecks = append(rechecks, procs.KeepsWaiting(tree[0], main[0]))
	}
	return rechecks
}

// signsOfChange returns rechecks that nothing has happened which could change the finding on v.
func signsOfChange(v *waitgraph.Vertex) []procs.Recheck {
	var rechecks []procs.Recheck
	still := func(v *waitgraph.Vertex) {
		for _, thread := range v.Counted() {
			rechecks = append(rechecks, procs.StaysStill(v.Process, thread))
		}
	}
	path, free := v.Escape()
	for _, link := range path {
		still(link.From)
		if link.Held.Target != "" {
			rechecks = append(rechecks, procs.KeepsHolding(link.To.PID, link.Held))
		}
	}
	switch {
	case free == nil:
		for _, helper := range v.Helpers() {
			still(helper)
		}
	case free.Busy:
	case free.Mover != nil:
		rechecks = append(rechecks, procs.KeepsWaiting(free.Process, *free.Mover))
	default:
		still(free)
	}
	return rechecks
}
