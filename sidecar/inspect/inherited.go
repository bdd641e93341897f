package inspect

import (
	"maps"

	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/verdict"
)

// closeInheritedEnds tries to break a proven cycle at no cost to any task, and reports whether it
// has tried anything new. If that does not help, the same proof comes again and fails the task.
func (in *Inspector) closeInheritedEnds(finding verdict.Finding) (tried bool) {
	maps.DeleteFunc(in.toldToClose, func(end verdict.PipeEnd, _ bool) bool { return !end.Holder.Alive() })
	for _, end := range finding.InheritedEnds {
		if !in.toldToClose[end] {
			in.toldToClose[end] = true
			tried = breadcrumbs.OrderClose(in.dir, end.Holder, end.FD) == nil || tried
		}
	}
	return tried
}
