package verdict

import (
	"fmt"
	"slices"

	"forkguard/sidecar/notes"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// AsyncJobGone is the kind for a task that polls a job which can no longer finish.
const AsyncJobGone Kind = "async-job-gone"

// noteModule names the task's module, and picks out one on this machine whose main thread waits for another.
func (r *Ruling) noteModule(v *waitgraph.Vertex, chain waitgraph.Chain) {
	r.lastModule = procs.Printable(v.Runs)
	at := slices.IndexFunc(chain.Links, func(l waitgraph.Link) bool { return l.To.Module != "" })
	if at < 0 {
		return
	}
	module := chain.Links[at].To
	r.Module = procs.Printable(module.Module)
	if len(module.Threads) > 0 && (module.Threads[0].Wait.Call == procs.Futex || module.Threads[0].Wait.Call == procs.SharedFutex) {
		r.BlockedModule = module.PID
	}
}

// WithModuleStacks takes the stacks of BlockedModule, which say more than the worker's. It comes after WithSight.
func (r Ruling) WithModuleStacks(stacks notes.Stacks) Ruling {
	if len(stacks) == 0 || r.Kind != Waiting && r.Kind != Deadlock {
		return r
	}
	r.Stacks = stacks.String()
	if !joinsThreads(stacks[len(stacks)-1].Frames) {
		return r
	}
	r.Kind, r.WaitsOn, r.Culprits = ExitBlocked, "a thread of the module "+r.Module+", at exit", []int{r.BlockedModule}
	r.Cause = r.inProgress(fmt.Sprintf("the module %s (pid %d) has done its work, and a thread keeps it from exiting", r.Module, r.BlockedModule))
	r.Remedy = "Have the module stop its thread when its work is done, or make it a daemon thread."
	return r.blameThread(stacks[:len(stacks)-1])
}

// Job is the async job that a task polls.
type Job struct {
	ID string
	// Gone says that it is on this machine, has recorded no result, and has no process left to do so.
	Gone bool
}

// WithJob says that the task polls a job. It comes after WithSight.
func (r Ruling) WithJob(job Job) Ruling {
	if r.AsyncJob = job.ID; r.Kind != Waiting {
		return r
	}
	switch {
	case job.Gone:
		r.Kind, r.WaitsOn, r.Peer, r.Plugin = AsyncJobGone, "an async job that has no process", "", ""
		r.Cause = r.inProgress("the task polls an async job that has no process left and has recorded no result, so it will never finish")
		r.Remedy = "Find what killed the job, such as a lack of memory (see dmesg), and start it again."
	case !r.elsewhere && r.Plugin == "":
		r.Cause, r.WaitsOn = r.inProgress("the task waits to poll an async job again"), "an async job"
	}
	return r
}

// nameModule is for a module that is no process of this machine. The last one that
// the worker sent off may have ended, as when an action goes on to copy a file.
func (r Ruling) nameModule(frames []notes.Frame) Ruling {
	executes := slices.ContainsFunc(frames, func(f notes.Frame) bool { return f.Function == "_execute_module" })
	if r.Module == "" && r.lastModule != "" && executes {
		r.Module = r.lastModule
		r.Cause = "for the module " + r.Module + ", " + r.Cause
	}
	return r
}

func (r Ruling) inProgress(cause string) string {
	if r.Progress == "" {
		return cause
	}
	return "at " + r.Progress + ", " + cause
}
