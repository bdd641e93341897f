// Package live finds the guarded runs that are alive, and reaches their sidecars.
package live

import (
	"cmp"
	"os"
	"slices"
	"strconv"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
)

// Run is a guarded run that is alive.
type Run struct {
	ControllerPID int
	SidecarPID    int
	UID           uint32
	Dir           string
}

// Runs lists this user's runs, or everybody's for root, by controller pid. The
// process table is the only registry, so there is none to go stale.
func Runs() ([]Run, error) {
	pids, err := procs.PIDs()
	if err != nil {
		return nil, err
	}
	self := uint32(os.Geteuid())
	var runs []Run
	for _, pid := range pids {
		run, ok := parseSidecarArgs(procs.Arguments(pid))
		if !ok {
			continue
		}
		status, err := procs.Read(pid)
		if err != nil {
			continue
		}
		run.SidecarPID, run.UID = pid, uint32(status.User)
		if (self == 0 || run.UID == self) && len(plugin.Sockets(run.Dir)) > 0 {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.ControllerPID, b.ControllerPID) })
	// A sidecar and its replacement overlap for a moment.
	return slices.CompactFunc(runs, func(a, b Run) bool { return a.Dir == b.Dir }), nil
}

// parseSidecarArgs recognises the command line that the shim gives a sidecar.
func parseSidecarArgs(args []string) (Run, bool) {
	if len(args) < 6 || args[1] != "sidecar" || args[2] != "--dir" || args[4] != "--controller" {
		return Run{}, false
	}
	controller, err := strconv.Atoi(args[5])
	return Run{ControllerPID: controller, Dir: args[3]}, err == nil
}
