// Package waitgraph works out from a snapshot who waits for whom, and who can never go on.
package waitgraph

import (
	"fmt"
	"strings"
)

// Diagram is the part of a wait graph that explains one finding, one node per process.
// The first node is the finding's process. Its texts hold no control characters.
type Diagram struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// Node is a process.
type Node struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`            // the program, or "controller" or "worker"
	State string `json:"state,omitempty"` // what it does, if it waits for no other node: "sleeps"
	Stuck bool   `json:"stuck,omitempty"` // it can never go on
}

// Edge says that one process waits for another, or for itself.
type Edge struct {
	From  int    `json:"from"`
	To    int    `json:"to"`
	Label string `json:"label"` // reads between the two names: "reads a pipe held by"
}

// Title names the node as messages do.
func (n Node) Title() string { return fmt.Sprintf("%s (pid %d)", n.Name, n.PID) }

var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// DOT renders diagrams as one Graphviz graph.
func DOT(diagrams ...Diagram) string {
	var out strings.Builder
	out.WriteString("digraph waits {\n  rankdir=LR;\n  node [shape=box];\n")
	nodes, edges := map[int]bool{}, map[Edge]bool{}
	for _, diagram := range diagrams {
		for _, node := range diagram.Nodes {
			if nodes[node.PID] {
				continue
			}
			nodes[node.PID] = true
			label, style := dotText.Replace(node.Title()), ""
			if node.State != "" {
				label += `\n` + dotText.Replace(node.State)
			}
			if node.Stuck {
				style = ", color=red"
			}
			fmt.Fprintf(&out, "  p%d [label=\"%s\"%s];\n", node.PID, label, style)
		}
		for _, edge := range diagram.Edges {
			if !edges[edge] {
				edges[edge] = true
				fmt.Fprintf(&out, "  p%d -> p%d [label=\"%s\"];\n", edge.From, edge.To, dotText.Replace(edge.Label))
			}
		}
	}
	out.WriteString("}\n")
	return out.String()
}
