package supervisor

import (
	"fmt"
	"strings"
	"time"

	"forkguard/plugin"
	"forkguard/sidecar/lifetime"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/verdict"
)

// A verdict is what the shim is told of a failed task: what happened, to whom, the evidence and what to do.

// The kinds that no rule of the wait graph gives.
const (
	kindWorkerDied  = "worker-died"
	kindSpawnFailed = "spawn-failed"
	kindDeadline    = "deadline"
	kindOperator    = "operator"
)

func provenVerdict(kind string, pid int, cause, remedy string) *plugin.Verdict {
	return &plugin.Verdict{
		Kind: kind, Pid: int32(pid), Certainty: string(verdict.Proven),
		Msg: kind + ": " + cause + ".", Remedy: remedy,
	}
}

// stoppedVerdict is the verdict on a worker that stayed stopped.
func stoppedVerdict(pid int, stoppedFor time.Duration) *plugin.Verdict {
	v := provenVerdict(string(verdict.WorkerStopped), pid,
		fmt.Sprintf("the worker (pid %d) was stopped by a signal and not continued for %s", pid, shortDuration(stoppedFor)),
		"Find what sends it SIGSTOP, or what makes it use the terminal from the background.")
	v.Evidence = []string{"The controller kept running, and no debugger was attached."}
	return v
}

// resultLostVerdict is the verdict on a result that could not cross to the controller.
func resultLostVerdict(pid int, exceptionType string) *plugin.Verdict {
	cause := fmt.Sprintf("the result of the worker (pid %d) could not be pickled or loaded", pid)
	if exceptionType != "" {
		cause += " (" + procs.Printable(exceptionType) + ")"
	}
	return provenVerdict(string(verdict.ResultLost), pid, cause,
		"The task itself may have done its work. Make its plugin return only plain data.")
}

// verdictOf is the verdict that a finding of the wait graph amounts to.
func verdictOf(finding verdict.Finding) *plugin.Verdict {
	return &plugin.Verdict{
		Kind: string(finding.Kind), Pid: int32(finding.PID), Certainty: string(finding.Certainty),
		Msg: fmt.Sprintf("%s: %s.", finding.Kind, finding.Cause), Remedy: finding.Remedy,
		Evidence: finding.Evidence, Waits: finding.Waits, Stack: finding.Stacks, Plugin: finding.Plugin,
	}
}

// deadlineVerdict is the verdict on a task that outlasted the user's limit.
func deadlineVerdict(limit time.Duration, waiting verdict.Finding) *plugin.Verdict {
	v := cutShortVerdict(kindDeadline, "the task was still running at its deadline of "+shortDuration(limit), waiting)
	v.Remedy = strings.TrimSpace(v.GetRemedy() + " If the task needs longer, raise forkguard_deadline for it.")
	return v
}

// operatorVerdict is the verdict on a task that somebody failed by hand.
func operatorVerdict(age time.Duration, waiting verdict.Finding) *plugin.Verdict {
	return cutShortVerdict(kindOperator, "the task was failed on request after "+shortDuration(age), waiting)
}

func cutShortVerdict(kind, cause string, waiting verdict.Finding) *plugin.Verdict {
	switch {
	case waiting.Cause == "":
	case waiting.Kind == verdict.Waiting:
		cause += "; " + waiting.Cause
	default:
		cause += fmt.Sprintf("; %s (%s): %s", waiting.Kind, waiting.Certainty, waiting.Cause)
	}
	v := verdictOf(waiting)
	v.Kind, v.Certainty, v.Msg = kind, string(verdict.Proven), kind+": "+cause+"."
	return v
}

const stillRunning = "Its command may still be running: "

// addCommands says what became of the command that the task was running.
func addCommands(v *plugin.Verdict, outcome lifetime.Outcome, outOfReach bool) {
	switch {
	case len(outcome.Survivors) > 0:
		v.MayStillBeRunning = true
		v.Evidence = append(v.Evidence, stillRunning+title(outcome.Survivors[0])+" could not be ended.")
	case len(outcome.Ended) == 0:
	case outOfReach:
		v.MayStillBeRunning = true
		v.Evidence = append(v.Evidence, stillRunning+title(outcome.Ended[0])+
			" was ended, but the remote or privileged part is out of reach.")
	default:
		v.Evidence = append(v.Evidence, "Its command, "+title(outcome.Ended[0])+", was ended.")
	}
}

func title(process procs.Status) string {
	return fmt.Sprintf("%s (pid %d)", procs.Printable(process.Name), process.PID)
}

// shortDuration is as short as a person would say it.
func shortDuration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", int(d.Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	}
	return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
}
