package diagnose

import (
	"fmt"
	"strings"

	"forkguard/sidecar/waitgraph"
)

// DOT renders every finding's graph as one.
func (d Diagnosis) DOT() string {
	diagrams := make([]waitgraph.Diagram, len(d.Findings))
	for i, finding := range d.Findings {
		diagrams[i] = finding.Graph
	}
	return toDOT(diagrams...)
}

var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// toDOT renders diagrams as one Graphviz graph.
func toDOT(diagrams ...waitgraph.Diagram) string {
	var out strings.Builder
	out.WriteString("digraph waits {\n  rankdir=LR;\n  node [shape=box];\n")
	nodes, edges := map[int]bool{}, map[waitgraph.Edge]bool{}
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
