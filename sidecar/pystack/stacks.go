package pystack

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"forkguard/sidecar/procs"
)

// Frame is one Python call. It holds no source text and no value.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}

// Stack is one thread's calls, innermost first.
type Stack struct {
	Thread string  `json:"thread"`
	Frames []Frame `json:"frames"`
}

// Stacks is every Python thread of one process, the main thread last.
type Stacks []Stack

var (
	threadLine = pattern(`^(?:Current thread|Thread|Stack) ?(.*?) ?\(most recent call first\):`)
	frameLine  = pattern(`^  File "(.*)", line (\d+|\?\?\?) in (.*)`)
	shownLine  = pattern(`^  (.*):(\d+) in (.*)`)
)

// pattern puts off compiling, which every start of the binary would pay for.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// Parse reads faulthandler's output.
func Parse(text string) Stacks { return parseStacks(text, frameLine()) }

// ParseShown reads what Stacks.String gave.
func ParseShown(text string) Stacks { return parseStacks(text, shownLine()) }

func parseStacks(text string, frame *regexp.Regexp) Stacks {
	var stacks Stacks
	for line := range strings.Lines(text) {
		if match := threadLine().FindStringSubmatch(line); match != nil {
			stacks = append(stacks, Stack{Thread: match[1]})
		} else if match := frame.FindStringSubmatch(line); match != nil && len(stacks) > 0 {
			number, _ := strconv.Atoi(match[2])
			last := &stacks[len(stacks)-1]
			last.Frames = append(last.Frames, Frame{match[1], number, match[3]})
		}
	}
	return stacks
}

// String is safe to print.
func (f Frame) String() string {
	return procs.Printable(fmt.Sprintf("%s:%d in %s", f.File, f.Line, f.Function))
}

// String is safe to print, and has no final newline.
func (s Stacks) String() string {
	var lines []string
	for _, stack := range s {
		lines = append(lines, strings.TrimSpace("Thread "+procs.Printable(stack.Thread))+" (most recent call first):")
		for _, frame := range stack.Frames {
			lines = append(lines, "  "+frame.String())
		}
	}
	return strings.Join(lines, "\n")
}
