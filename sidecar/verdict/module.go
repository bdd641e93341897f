package verdict

import (
	"fmt"
	"slices"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
	"forkguard/sidecar/waitgraph"
)

// AsyncJobGone is the kind for a task that polls a job which can no longer finish.
const AsyncJobGone Kind = "async-job-gone"

// noteModule names the task's module, and picks out one on this machine whose main thread waits for another.
func (f *Finding) noteModule(v *waitgraph.Vertex, chain waitgraph.Chain) {
	f.lastModule = procs.Printable(v.Runs)
	at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.To.Module != "" })
	if at < 0 {
		return
	}
	module := chain.Links[at].To
	f.Module = procs.Printable(module.Module)
	if len(module.Threads) > 0 && (module.Threads[0].Wait.Call == procs.Futex || module.Threads[0].Wait.Call == procs.SharedFutex) {
		f.BlockedModule = module.PID
	}
}

// WithModuleStacks takes the stacks of BlockedModule, which say more than the worker's. It comes after WithSight.
func (f Finding) WithModuleStacks(stacks pystack.Stacks) Finding {
	if len(stacks) == 0 || f.Kind != Waiting && f.Kind != Deadlock {
		return f
	}
	f.Stacks = stacks.String()
	if !joinsThreads(stacks[len(stacks)-1].Frames) {
		return f
	}
	f.Kind, f.WaitsOn, f.Culprits = ExitBlocked, "a thread of the module "+f.Module+", at exit", []int{f.BlockedModule}
	f.Cause = f.inProgress(fmt.Sprintf("the module %s (pid %d) has done its work, and a thread keeps it from exiting", f.Module, f.BlockedModule))
	f.Remedy = "Have the module stop its thread when its work is done, or make it a daemon thread."
	return f.blameThread(stacks[:len(stacks)-1])
}

// Job is the async job that a task polls.
type Job struct {
	ID string
	// Gone says that it is on this machine, has recorded no result, and has no process left to do so.
	Gone bool
}

// WithJob says that the task polls a job. It comes after WithSight.
func (f Finding) WithJob(job Job) Finding {
	if f.AsyncJob = job.ID; f.Kind != Waiting {
		return f
	}
	switch {
	case job.Gone:
		f.Kind, f.WaitsOn, f.Peer, f.Plugin = AsyncJobGone, "an async job that has no process", "", ""
		f.Cause = f.inProgress("the task polls an async job that has no process left and has recorded no result, so it will never finish")
		f.Remedy = "Find what killed the job, such as a lack of memory (see dmesg), and start it again."
	case !f.elsewhere && f.Plugin == "":
		f.Cause, f.WaitsOn = f.inProgress("the task waits to poll an async job again"), "an async job"
	}
	return f
}

// nameModule is for a module that is no process of this machine. The last one that
// the worker sent off may have ended, as when an action goes on to copy a file.
func (f Finding) nameModule(frames []pystack.Frame) Finding {
	executes := slices.ContainsFunc(frames, func(frame pystack.Frame) bool { return frame.Function == "_execute_module" })
	if f.Module == "" && f.lastModule != "" && executes {
		f.Module = f.lastModule
		f.Cause = "for the module " + f.Module + ", " + f.Cause
	}
	return f
}

func (f Finding) inProgress(cause string) string {
	if f.Progress == "" {
		return cause
	}
	return "at " + f.Progress + ", " + cause
}
