package record

import "forkguard/sidecar/waitgraph"

// GraphOf copies a finding's diagram into the stored form. An empty one gives nil.
func GraphOf(diagram waitgraph.Diagram) *Graph {
	if len(diagram.Nodes) == 0 {
		return nil
	}
	graph := &Graph{Edges: make([]Edge, 0, len(diagram.Edges))}
	for _, n := range diagram.Nodes {
		graph.Nodes = append(graph.Nodes, Node{PID: n.PID, Name: n.Name, State: n.State, Stuck: n.Stuck})
	}
	for _, e := range diagram.Edges {
		graph.Edges = append(graph.Edges, Edge{From: e.From, To: e.To, Label: e.Label})
	}
	return graph
}
