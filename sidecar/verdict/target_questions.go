package verdict

import (
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

func (q inquiry) question() (CommandFinding, bool) {
	for _, v := range q.tree {
		if !q.quiet(v) || len(v.Leads) == 0 {
			continue
		}
		var doing string
		switch {
		case v.State == procs.Stopped && q.Later[v.PID].Background && q.leaf(v):
			doing = "was stopped in the background, probably for asking a question on its terminal"
		case q.asksOnTerminal(v) && q.Terminals[v.Terminal] == TerminalMode{Silent: true}:
			doing = "is waiting for a password on its terminal"
		case q.asksOnTerminal(v):
			doing = "is waiting for an answer on its terminal"
		case q.readsSessionInput(v):
			doing = "is waiting for an answer on its standard input"
		default:
			continue
		}
		finding := q.about(Prompt, v, doing, "", q.questionRemedy(v))
		finding.Culprits = []int{v.PID}
		return finding, true
	}
	return CommandFinding{}, false
}

func (q inquiry) asksOnTerminal(v *waitgraph.Vertex) bool {
	mode := q.Terminals[v.Terminal]
	// Besides its standard descriptors, a program opens its terminal only to ask.
	opened := slices.ContainsFunc(v.Holds, func(f procs.File) bool { return f.FD > 2 && f.Target == "/dev/tty" })
	return slices.ContainsFunc(v.Leads, func(t procs.Thread) bool {
		reads := slices.ContainsFunc(t.Wait.Files, func(f procs.File) bool { return f.IsTerminal() && f.Read })
		// apt and sudo only pass their terminal's input on, to one that they made.
		relays := slices.ContainsFunc(v.Holds, func(f procs.File) bool { return f.Master })
		switch {
		case relays || t.State != procs.Sleeping:
			return false
		case t.Wait.Call == procs.Unseen:
			return q.leaf(v) && (mode.Silent || mode.Raw)
		case t.Wait.Call != procs.Transfer:
			return false
		case waitgraph.ReadsTerminal(t.Wait):
			return true
		case slices.ContainsFunc(t.Wait.Files, procs.File.IsSocket):
			return reads && opened && q.leaf(v)
		}
		return q.leaf(v) && (reads || t.Wait.Vague && (opened || mode.Raw))
	})
}

// readsSessionInput is for a session with no terminal, whose input Ansible leaves open and empty.
func (q inquiry) readsSessionInput(v *waitgraph.Vertex) bool {
	wait := v.Leads[0].Wait
	if wait.Call != procs.Transfer || len(wait.Files) != 1 || wait.Files[0].FD != 0 || !wait.Files[0].IsPipe() {
		return false
	}
	input := wait.Files[0].Target
	return slices.ContainsFunc(q.top.Holds, func(f procs.File) bool { return f.FD == 0 && f.Target == input })
}

func (q inquiry) questionRemedy(v *waitgraph.Vertex) string {
	under := func(prefixes ...string) bool {
		return slices.ContainsFunc(q.tree, func(above *waitgraph.Vertex) bool {
			return q.Now.Below(v, above) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(above.Name, prefix) })
		})
	}
	switch {
	case q.inLogin:
		return "Make the login script ask only in an interactive shell."
	case v.Name == "sudo" || v.Name == "su":
		return "Use become, with its password, in place of " + v.Name + " inside the command."
	case v.Name == "ssh":
		return "Put the server's key in known_hosts there, use a key that needs no passphrase, and pass -o BatchMode=yes."
	case under("git"):
		return "Give git its credentials in advance, and set GIT_TERMINAL_PROMPT=0 and GIT_PAGER=cat."
	case under("apt", "dpkg"):
		return "Set DEBIAN_FRONTEND=noninteractive, and pass -y and -o Dpkg::Options::=--force-confold, or use the apt module."
	}
	return "Give the program its answer in advance, or run it in its non-interactive mode."
}
