// Package waitgraph works out from a snapshot who waits for whom, and who can never go on.
package waitgraph

import "fmt"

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
