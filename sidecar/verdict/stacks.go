package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
)

// WithStacks adds the process's Python stacks and what they tell: the plugin at fault, where a
// lock is awaited, which thread blocks an exit, and whether a waiting controller is in a callback.
func (r Ruling) WithStacks(stacks notes.Stacks) Ruling {
	if len(stacks) == 0 {
		return r
	}
	r.Stacks = stacks.String()
	main := stacks[len(stacks)-1].Frames
	if r.ofController && r.Kind == Waiting && joinsThreads(main) {
		r.Kind, r.WaitsOn, r.Culprits = ExitBlocked, "a thread, at exit", []int{r.PID}
		r.Cause = fmt.Sprintf("the controller (pid %d) has done its work, and a thread keeps it from exiting", r.PID)
		r.Remedy = exitRemedy
	}
	if callback, found := InCallback(stacks); found && r.ofController {
		return r.blameCallback(callback)
	}
	if r.Kind == ExitBlocked {
		return r.blameThread(stacks[:len(stacks)-1])
	}
	if r.ofController && (r.Kind == Waiting || r.Kind == Prompt) {
		if asked, found := r.ownQuestion(main); found {
			return asked
		}
	}
	if r.ofController && r.Kind == Waiting && !r.guarded && lostResultsThread(stacks) {
		r.Kind, r.WaitsOn, r.Culprits = ResultLost, "a result that cannot come", []int{r.PID}
		r.Cause = fmt.Sprintf("the controller (pid %d) waits for results, but the thread that receives them has died", r.PID)
		r.Remedy = "The run will not end by itself. That thread's traceback, in the run's output, says why: as a rule a result could not be loaded, or a callback failed."
		return r
	}
	if r.Kind == Waiting || r.Kind == Deadlock || r.Kind == LeakedLock || !r.ofController && (r.Kind == LeakedPipe || r.Kind == Prompt) {
		return r.locate(main)
	}
	return r
}

// lostResultsThread reports whether a strategy runs without the thread that it started for its results.
func lostResultsThread(stacks notes.Stacks) bool {
	inStrategy := func(functions ...string) func(notes.Stack) bool {
		return func(stack notes.Stack) bool {
			return slices.ContainsFunc(stack.Frames, func(f notes.Frame) bool {
				return slices.Contains(functions, f.Function) && strings.Contains(f.File, "/ansible/plugins/strategy/")
			})
		}
	}
	return inStrategy("run")(stacks[len(stacks)-1]) && !slices.ContainsFunc(stacks, inStrategy("results_thread_main"))
}

// locate says in the cause where the wait is, since from 2.19 a failure shows little but its message.
func (r Ruling) locate(frames []notes.Frame) Ruling {
	at, found := placeOf(frames)
	if found && at.kind == "connection" {
		r = r.nameModule(frames)
	}
	// Every command is run by some plugin of Ansible's, which is not at fault for what the command does.
	if found && at.carries() && r.elsewhere {
		return r
	}
	if found {
		r.Plugin = procs.Printable(at.frame.File)
	}
	var places []string
	if inner := slices.IndexFunc(frames, func(f notes.Frame) bool { return !plumbing(f) }); inner >= 0 && r.Kind == Deadlock && !r.elsewhere {
		places = append(places, short(frames[inner]))
	}
	switch {
	case found && r.Kind == Waiting:
		r.Cause = fmt.Sprintf("in %s (%s), %s", at.title(), short(at.frame), r.Cause)
		if _, activity, plain := strings.Cut(r.WaitsOn, ", "); plain && !r.elsewhere {
			r.WaitsOn = at.title() + ", " + activity
		}
	case found && r.Leak == nil && r.Kind != Prompt:
		places = slices.Compact(append(places, short(at.frame)))
	}
	if len(places) > 0 {
		r.Cause += " (at " + strings.Join(places, ", from ") + ")"
	}
	return r
}

// InCallback returns the frame by which some thread entered a callback plugin.
func InCallback(stacks notes.Stacks) (notes.Frame, bool) {
	for _, stack := range stacks {
		at := slices.IndexFunc(stack.Frames, func(f notes.Frame) bool {
			return f.Function == "send_callback" && path.Base(f.File) == "task_queue_manager.py"
		})
		for _, frame := range slices.Backward(stack.Frames[:max(at, 0)]) {
			if !plumbing(frame) && !strings.HasSuffix(frame.File, "/ansible/plugins/callback/__init__.py") {
				return frame, true
			}
		}
	}
	return notes.Frame{}, false
}

func (r Ruling) blameCallback(frame notes.Frame) Ruling {
	if r.Kind == OutputBlocked || r.Kind == Prompt {
		return r // the callback only happens to be the one that writes or asks
	}
	r.Plugin = procs.Printable(path.Clean(frame.File))
	name := procs.Printable(strings.TrimSuffix(path.Base(frame.File), ".py"))
	if r.Kind != Waiting && r.Kind != ExitBlocked {
		r.Cause += fmt.Sprintf(", in the callback %s (%s)", name, short(frame))
		return r
	}
	r.Kind, r.WaitsOn, r.Culprits = CallbackBlocked, "the callback "+name, nil
	r.Cause = fmt.Sprintf("the controller (pid %d) is held up in the callback %s (%s)", r.PID, name, short(frame))
	r.Remedy = "Give what the callback waits for a timeout, or disable the callback. No task starts or ends until it returns."
	return r
}

// blameThread prefers a thread that runs a plugin's code to one that runs only a library's.
func (r Ruling) blameThread(others notes.Stacks) Ruling {
	var frames []notes.Frame
	for _, stack := range others {
		frames = append(frames, stack.Frames...)
	}
	if at, found := placeOf(frames); found {
		r.Plugin = procs.Printable(at.frame.File)
		r.Cause += ", at " + short(at.frame)
	} else if at := slices.IndexFunc(frames, func(f notes.Frame) bool { return !plumbing(f) && !service(f) }); at >= 0 {
		r.Cause += ", at " + short(frames[at])
	}
	return r
}

func joinsThreads(frames []notes.Frame) bool {
	return slices.ContainsFunc(frames, func(f notes.Frame) bool {
		return path.Base(f.File) == "threading.py" && (f.Function == "_shutdown" || f.Function == "_exitfunc")
	})
}

// Telling returns the few frames that matter to a user, each as file:line and function. They
// leave out forkguard and the parts of Ansible and Python that every task passes through.
func Telling(frames []notes.Frame) []string {
	const most = 3
	frames = slices.DeleteFunc(slices.Clone(frames), func(f notes.Frame) bool {
		if at, found := placeOf([]notes.Frame{f}); found {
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
func plumbing(frame notes.Frame) bool {
	folder := path.Dir(frame.File)
	ours := path.Base(folder) == "forkguard" || path.Base(path.Dir(folder)) == "forkguard" && !strings.HasSuffix(folder, "_plugins") ||
		strings.Contains(folder, "/ansible_collections/forkguard/")
	return ours || strings.HasSuffix(folder, "/concurrent/futures") ||
		slices.Contains([]string{"threading.py", "queue.py", "Queue.py", "contextlib.py", "subprocess.py"}, path.Base(frame.File))
}

func service(frame notes.Frame) bool {
	return strings.Contains(frame.File, "/multiprocessing/") || strings.Contains(frame.File, "/ansible/_internal/") ||
		slices.Contains([]string{"socket.py", "selectors.py"}, path.Base(frame.File))
}

func short(frame notes.Frame) string {
	folder, name := path.Split(frame.File)
	if frame.File = name; name == "__init__.py" {
		frame.File = path.Join(path.Base(folder), name)
	}
	return frame.String()
}
