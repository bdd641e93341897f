package supervisor

import (
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"forkguard/plugin"
	"forkguard/sidecar/breadcrumbs"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/verdict"
)

const (
	// lineBudget is about how long a fatal: line may be.
	lineBudget = 640
	// lineFrame is what Ansible and the keys add to the texts.
	lineFrame = 190
)

// briefVerdict returns the verdict as a failed result shows it; the record keeps the whole. The message,
// the remedy and the frames that matter always stay. Evidence and waits fill what room is left.
func briefVerdict(whole *plugin.Verdict) *plugin.Verdict {
	v := proto.CloneOf(whole)
	v.Stack = strings.Join(tellingFrames(v.GetStack()), ", from ")
	room := lineBudget - lineFrame - len(v.GetMsg()) - len(v.GetRemedy()) - len(v.GetPlugin()) - len(v.GetStack())
	tooLong := func(line string) bool {
		const quoting = len(`"", `)
		fits := len(line)+quoting <= room
		if fits {
			room -= len(line) + quoting
		}
		return !fits
	}
	v.Evidence = slices.DeleteFunc(v.Evidence, func(line string) bool { return tooLong(line) && !strings.HasPrefix(line, stillRunning) })
	if tooLong(strings.Join(v.GetWaits(), `", "`)) { // part of a chain would mislead
		v.Waits = nil
	}
	return v
}

// tellingFrames takes the main thread's, or else those of the first thread that has any.
func tellingFrames(text string) []string {
	python, native, _ := strings.Cut(text, breadcrumbs.NativeStack)
	var frames []string
	for _, stack := range slices.Backward(pystack.ParseShown(python)) {
		if frames = verdict.Telling(stack.Frames); frames != nil {
			break
		}
	}
	// Above the library that crashed come the interpreter's handler and the C library.
	for line := range strings.Lines(native) {
		binary, symbol, _ := strings.Cut(strings.TrimSpace(line), " in ")
		if name := path.Base(binary); strings.Contains(name, ".so") && !strings.HasPrefix(name, "libc.") && !strings.HasPrefix(name, "libpython") {
			return slices.Insert(frames, 0, name+" in "+symbol)
		}
	}
	return frames
}
