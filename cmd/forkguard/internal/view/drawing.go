package view

import (
	"fmt"

	"github.com/charmbracelet/x/ansi"

	"forkguard/sidecar/record"
)

// drawing is a wait graph laid out for SVG: a column of processes, each with its waits
// beneath it. A wait for the next process points straight down; any other, as in a
// cycle, goes round by a lane of its own on the left.
type drawing struct {
	Left, Width, Height int
	Boxes               []box
	Arrows              []arrow
	More                int // processes left out
}

type box struct {
	Y, Width     int
	Title, State string
	Stuck        bool
}

type arrow struct {
	Path, Label string
	LabelY      int
}

const (
	boxHeight  = 30
	waitHeight = 24
	laneWidth  = 10
	cellWidth  = 8 // of the page's 13px monospace, rounded up
	mostBoxes  = 40
	mostArrows = 80
)

func draw(graph *record.Graph) *drawing {
	if graph == nil || len(graph.Nodes) == 0 {
		return nil
	}
	nodes := graph.Nodes[:min(len(graph.Nodes), mostBoxes)]
	d := &drawing{More: len(graph.Nodes) - len(nodes)}
	waits := waitsByNode(nodes, graph.Edges)
	y := 1
	for i, node := range nodes {
		b := box{Y: y, Title: fmt.Sprintf("%s (pid %d)", node.Name, node.PID), State: node.State, Stuck: node.Stuck}
		b.Width = ansi.StringWidth(b.Title)*cellWidth + 24
		d.Boxes = append(d.Boxes, b)
		d.Width = max(d.Width, b.Width+(ansi.StringWidth(b.State)+2)*cellWidth)
		y += boxHeight + len(waits[i])*waitHeight + 14
	}
	for i := range nodes {
		for row, w := range waits[i] {
			d.addArrow(i, row, w)
		}
	}
	d.Left -= 2
	d.Width, d.Height = d.Width-d.Left, y-10
	return d
}

type wait struct {
	on    int // a node's index
	label string
}

// waitsByNode puts a node's wait for the next one last, where its arrow crosses nothing.
func waitsByNode(nodes []record.Node, edges []record.Edge) [][]wait {
	index := map[int]int{}
	for i, node := range nodes {
		index[node.PID] = i
	}
	round, straight := make([][]wait, len(nodes)), make([][]wait, len(nodes))
	drawn := 0
	for _, edge := range edges {
		from, hasFrom := index[edge.From]
		to, hasTo := index[edge.To]
		if !hasFrom || !hasTo || drawn == mostArrows {
			continue
		}
		drawn++
		if to == from+1 {
			straight[from] = append(straight[from], wait{to, edge.Label})
		} else {
			round[from] = append(round[from], wait{to, edge.Label})
		}
	}
	for i := range round {
		round[i] = append(round[i], straight[i]...)
	}
	return round
}

func (d *drawing) addArrow(from, row int, w wait) {
	bottom, target := d.Boxes[from].Y+boxHeight, d.Boxes[w.on]
	a := arrow{Label: w.label, LabelY: bottom + row*waitHeight + 18}
	if w.on == from+1 {
		a.Path = fmt.Sprintf("M20 %dV%d", bottom, target.Y-1)
	} else {
		d.Left = min(d.Left, -laneWidth) - laneWidth
		a.Path = fmt.Sprintf("M20 %dV%dH%dV%dH-1", bottom, a.LabelY, d.Left, target.Y+boxHeight/2)
		if w.on == from {
			a.Label += " itself"
		} else {
			a.Label += " " + target.Title
		}
	}
	d.Width = max(d.Width, 40+ansi.StringWidth(a.Label)*cellWidth)
	d.Arrows = append(d.Arrows, a)
}
