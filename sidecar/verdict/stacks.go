package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

// WithStacks adds the process's Python stacks and what they tell: the plugin at fault, where a
// lock is awaited, which thread blocks an exit, and whether a waiting controller is in a callback.
func (f Finding) WithStacks(stacks pystack.Stacks) Finding {
	if len(stacks) == 0 {
		return f
	}
	f.Stacks = stacks.String()
	main := stacks[len(stacks)-1].Frames
	if f.ofController && f.Kind == Waiting && joinsThreads(main) {
		f.Kind, f.WaitsOn, f.Culprits = ExitBlocked, "a thread, at exit", []int{f.PID}
		f.Cause = fmt.Sprintf("the controller (pid %d) has done its work, and a thread keeps it from exiting", f.PID)
		f.Remedy = exitRemedy
	}
	if callback, found := InCallback(stacks); found && f.ofController {
		return f.blameCallback(callback)
	}
	if f.Kind == ExitBlocked {
		return f.blameThread(stacks[:len(stacks)-1])
	}
	if f.ofController && (f.Kind == Waiting || f.Kind == Prompt) {
		if asked, found := f.ownQuestion(main); found {
			return asked
		}
	}
	if f.ofController && f.Kind == Waiting && !f.guarded && lostResultsThread(stacks) {
		f.Kind, f.WaitsOn, f.Culprits = ResultLost, "a result that cannot come", []int{f.PID}
		f.Cause = fmt.Sprintf("the controller (pid %d) waits for results, but the thread that receives them has died", f.PID)
		f.Remedy = "The run will not end by itself. That thread's traceback, in the run's output, says why: as a rule a result could not be loaded, or a callback failed."
		return f
	}
	if f.Kind == Waiting || f.Kind == Deadlock || f.Kind == LeakedLock || !f.ofController && (f.Kind == LeakedPipe || f.Kind == Prompt) {
		return f.locate(main)
	}
	return f
}

// lostResultsThread reports whether a strategy runs without the thread that it started for its results.
func lostResultsThread(stacks pystack.Stacks) bool {
	inStrategy := func(functions ...string) func(pystack.Stack) bool {
		return func(stack pystack.Stack) bool {
			return slices.ContainsFunc(stack.Frames, func(f pystack.Frame) bool {
				return slices.Contains(functions, f.Function) && strings.Contains(f.File, "/ansible/plugins/strategy/")
			})
		}
	}
	return inStrategy("run")(stacks[len(stacks)-1]) && !slices.ContainsFunc(stacks, inStrategy("results_thread_main"))
}

// locate says in the cause where the wait is, since from 2.19 a failure shows little but its message.
func (f Finding) locate(frames []pystack.Frame) Finding {
	at, found := placeOf(frames)
	if found && at.kind == "connection" {
		f = f.nameModule(frames)
	}
	// Every command is run by some plugin of Ansible's, which is not at fault for what the command does.
	if found && at.carries() && f.elsewhere {
		return f
	}
	if found {
		f.Plugin = procs.Printable(at.frame.File)
	}
	var places []string
	if inner := slices.IndexFunc(frames, func(frame pystack.Frame) bool { return !plumbing(frame) }); inner >= 0 && f.Kind == Deadlock && !f.elsewhere {
		places = append(places, short(frames[inner]))
	}
	switch {
	case found && f.Kind == Waiting:
		f.Cause = fmt.Sprintf("in %s (%s), %s", at.title(), short(at.frame), f.Cause)
		if _, activity, plain := strings.Cut(f.WaitsOn, ", "); plain && !f.elsewhere {
			f.WaitsOn = at.title() + ", " + activity
		}
	case found && f.Leak == nil && f.Kind != Prompt:
		places = slices.Compact(append(places, short(at.frame)))
	}
	if len(places) > 0 {
		f.Cause += " (at " + strings.Join(places, ", from ") + ")"
	}
	return f
}

// InCallback returns the frame by which some thread entered a callback plugin.
func InCallback(stacks pystack.Stacks) (pystack.Frame, bool) {
	for _, stack := range stacks {
		at := slices.IndexFunc(stack.Frames, func(f pystack.Frame) bool {
			return f.Function == "send_callback" && path.Base(f.File) == "task_queue_manager.py"
		})
		for _, frame := range slices.Backward(stack.Frames[:max(at, 0)]) {
			if !plumbing(frame) && !strings.HasSuffix(frame.File, "/ansible/plugins/callback/__init__.py") {
				return frame, true
			}
		}
	}
	return pystack.Frame{}, false
}

func (f Finding) blameCallback(frame pystack.Frame) Finding {
	if f.Kind == OutputBlocked || f.Kind == Prompt {
		return f // the callback only happens to be the one that writes or asks
	}
	f.Plugin = procs.Printable(path.Clean(frame.File))
	name := procs.Printable(strings.TrimSuffix(path.Base(frame.File), ".py"))
	if f.Kind != Waiting && f.Kind != ExitBlocked {
		f.Cause += fmt.Sprintf(", in the callback %s (%s)", name, short(frame))
		return f
	}
	f.Kind, f.WaitsOn, f.Culprits = CallbackBlocked, "the callback "+name, nil
	f.Cause = fmt.Sprintf("the controller (pid %d) is held up in the callback %s (%s)", f.PID, name, short(frame))
	f.Remedy = "Give what the callback waits for a timeout, or disable the callback. No task starts or ends until it returns."
	return f
}

// blameThread prefers a thread that runs a plugin's code to one that runs only a library's.
func (f Finding) blameThread(others pystack.Stacks) Finding {
	var frames []pystack.Frame
	for _, stack := range others {
		frames = append(frames, stack.Frames...)
	}
	if at, found := placeOf(frames); found {
		f.Plugin = procs.Printable(at.frame.File)
		f.Cause += ", at " + short(at.frame)
	} else if at := slices.IndexFunc(frames, func(frame pystack.Frame) bool { return !plumbing(frame) && !service(frame) }); at >= 0 {
		f.Cause += ", at " + short(frames[at])
	}
	return f
}

func joinsThreads(frames []pystack.Frame) bool {
	return slices.ContainsFunc(frames, func(f pystack.Frame) bool {
		return path.Base(f.File) == "threading.py" && (f.Function == "_shutdown" || f.Function == "_exitfunc")
	})
}

// Telling returns the few frames that matter to a user, each as file:line and function. They
// leave out forkguard and the parts of Ansible and Python that every task passes through.
func Telling(frames []pystack.Frame) []string {
	const most = 3
	frames = slices.DeleteFunc(slices.Clone(frames), func(f pystack.Frame) bool {
		if at, found := placeOf([]pystack.Frame{f}); found {
			return at.carries()
		}
		return plumbing(f) || service(f) || !strings.HasSuffix(f.File, ".py") || path.Base(f.File) == "runpy.py" ||
			strings.Contains(f.File, "/jinja2/") || ansibleCore().MatchString(f.File)
	})
	plugin, found := placeOf(frames)
	var told []string
	for _, frame := range frames[:min(len(frames), most)] {
		told = append(told, short(frame))
	}
	if found && !slices.Contains(told, short(plugin.frame)) {
		told[most-1] = short(plugin.frame)
	}
	return told
}

// plumbing is code that waits only on behalf of its caller.
func plumbing(frame pystack.Frame) bool {
	folder := path.Dir(frame.File)
	ours := path.Base(folder) == "forkguard" || path.Base(path.Dir(folder)) == "forkguard" && !strings.HasSuffix(folder, "_plugins") ||
		strings.Contains(folder, "/ansible_collections/forkguard/")
	return ours || strings.HasSuffix(folder, "/concurrent/futures") ||
		slices.Contains([]string{"threading.py", "queue.py", "Queue.py", "contextlib.py", "subprocess.py"}, path.Base(frame.File))
}

func service(frame pystack.Frame) bool {
	return strings.Contains(frame.File, "/multiprocessing/") || strings.Contains(frame.File, "/ansible/_internal/") ||
		slices.Contains([]string{"socket.py", "selectors.py"}, path.Base(frame.File))
}

func short(frame pystack.Frame) string {
	folder, name := path.Split(frame.File)
	if frame.File = name; name == "__init__.py" {
		frame.File = path.Join(path.Base(folder), name)
	}
	return frame.String()
}
