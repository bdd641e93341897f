package verdict

import (
	"fmt"
	"time"

	"forkguard/sidecar/procs"
)

// SilentPeer is the finding on a connection over which nothing came back.
func SilentPeer(address string, waited time.Duration) CommandFinding {
	return CommandFinding{
		Kind: PeerSilent, Certainty: Suspected, WaitsOn: "a peer that does not answer",
		Cause:  fmt.Sprintf("the peer %s does not answer: nothing came back over the task's connection in %v", address, waited),
		Remedy: "Check the host and the network. Add -o ServerAliveInterval=15 to ssh_args, so that ssh gives such a peer up.",
	}
}

// FrozenMaster is the finding on a ControlMaster that does not answer on its own socket. Its status and address may be zero.
func FrozenMaster(master procs.Status, socket, address string, waited time.Duration) CommandFinding {
	title, state := "its ControlMaster", fmt.Sprintf("has not answered in %v", waited)
	if master.PID != 0 {
		title += fmt.Sprintf(" (pid %d)", master.PID)
	}
	if address != "" {
		title += " for " + address
	}
	if master.State == procs.Stopped {
		state = "is stopped"
	}
	return CommandFinding{
		Kind: MasterFrozen, Certainty: Suspected, WaitsOn: "a ControlMaster that does not answer",
		Cause:  fmt.Sprintf("ssh waits on the control socket %s, and %s %s", procs.Printable(socket), title, state),
		Remedy: "End that master, and the next ssh makes a new connection.",
	}
}
