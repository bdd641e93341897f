package breadcrumbs

import (
	"strings"

	"forkguard/sidecar/procs"
)

// nativeHeading begins the C frames that Python 3.14 adds to the account of a crash.
const nativeHeading = "Current thread's C stack trace"

// NativeStack heads those frames as they are shown.
const NativeStack = "C stack (most recent call first):"

// nativeFrames gives those frames as a last stack, safe to print, or "" if there are none.
func nativeFrames(text string) string {
	var frames strings.Builder
	for line := range strings.Lines(text) {
		if frame, is := strings.CutPrefix(line, `  Binary file "`); is {
			frame, _, _ = strings.Cut(strings.TrimSpace(frame), " [0x")
			frames.WriteString("\n  " + procs.Printable(strings.Replace(frame, `", at `, " in ", 1)))
		}
	}
	if frames.Len() == 0 {
		return ""
	}
	return "\n" + NativeStack + frames.String()
}
