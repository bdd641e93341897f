package diagnose

import (
	"fmt"
	"strings"

	"forkguard/sidecar/verdict"
	"forkguard/sidecar/waitgraph"
)

// maxDrawn is how many waiting workers get a tree. The rest get a line each.
const maxDrawn = 5

// Text renders the diagnosis for a terminal.
func (d Diagnosis) Text() string {
	var out strings.Builder
	summary := ""
	if d.Healthy() {
		summary = " No fault was found, but any of these waits may be endless."
	}
	fmt.Fprintf(&out, "Ansible run %d, %d %s.%s\n", d.Controller, d.Workers, map[bool]string{true: "worker", false: "workers"}[d.Workers == 1], summary)
	drawn := 0
	for _, finding := range d.Findings {
		if finding.Kind == verdict.Waiting {
			drawn++
		}
		if drawn <= maxDrawn+1 {
			out.WriteString("\n")
		}
		out.WriteString(finding.headline())
		if drawn <= maxDrawn {
			finding.details(&out)
		}
	}
	if len(d.Remarks) > 0 {
		fmt.Fprintf(&out, "\n%s\n", strings.Join(d.Remarks, "\n"))
	}
	return out.String()
}

func (f Finding) headline() string {
	line := string(f.Kind)
	if f.Kind != verdict.Waiting {
		line += " (" + string(f.Certainty) + ")"
	}
	if f.Host != "" {
		line += ": " + f.Host
	}
	if f.Task != "" {
		line += " [" + f.Task + "]"
	}
	return line + ": " + f.Cause + ".\n"
}

func (f Finding) details(out *strings.Builder) {
	if len(f.Graph.Edges) > 0 {
		out.WriteString(indent(tree(f.Graph), "  "))
	}
	if f.Target != nil && len(f.Target.Graph.Nodes) > 0 {
		out.WriteString("  On the target:\n" + indent(tree(f.Target.Graph), "  "))
	}
	for _, line := range f.Evidence {
		fmt.Fprintf(out, "  Evidence: %s\n", line)
	}
	if f.Plugin != "" {
		fmt.Fprintf(out, "  Plugin: %s\n", f.Plugin)
	}
	if f.Stacks != "" && f.Kind != verdict.Waiting {
		out.WriteString(indent(f.Stacks, "  "))
	}
	if f.Remedy != "" {
		fmt.Fprintf(out, "  Remedy: %s\n", f.Remedy)
	}
	if f.Command != "" {
		fmt.Fprintf(out, "  To free the run: %s  # %s\n", f.Command, f.Effect)
	}
}

func indent(text, by string) string { return by + strings.ReplaceAll(text, "\n", "\n"+by) + "\n" }

// tree draws each process's waits once, below its first mention.
func tree(diagram waitgraph.Diagram) string {
	nodes := map[int]waitgraph.Node{}
	for _, node := range diagram.Nodes {
		nodes[node.PID] = node
	}
	var lines []string
	drawn := map[int]bool{}
	var draw func(pid int, lead, margin string)
	draw = func(pid int, lead, margin string) {
		line := lead + nodes[pid].Title()
		if drawn[pid] {
			lines = append(lines, line+", above")
			return
		}
		if drawn[pid] = true; nodes[pid].State != "" {
			line += ", which " + nodes[pid].State
		}
		lines = append(lines, line)
		var edges []waitgraph.Edge
		for _, edge := range diagram.Edges {
			if edge.From == pid {
				edges = append(edges, edge)
			}
		}
		for i, edge := range edges {
			branch, below := "├─ ", "│  "
			if i == len(edges)-1 {
				branch, below = "└─ ", "   "
			}
			draw(edge.To, margin+branch+edge.Label+" ", margin+below)
		}
	}
	draw(diagram.Nodes[0].PID, "", "")
	return strings.Join(lines, "\n")
}
