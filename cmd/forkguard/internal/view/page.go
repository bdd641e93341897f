package view

import (
	"cmp"
	"embed"
	"html/template"
	"io"
	"math"
	"slices"

	"forkguard/sidecar/record"
)

//go:embed page
var pageFiles embed.FS

// timeline is the page script's data. A task is a run of numbers, with its
// texts kept once in a table, which keeps a long run's page small.
type timeline struct {
	Length   int64      `json:"length"` // all times are milliseconds into the run
	Names    []string   `json:"names"`
	Outcomes []string   `json:"outcomes"`
	Hosts    []hostRow  `json:"hosts"`
	Plays    []playMark `json:"plays"`
}

type hostRow struct {
	Name      string     `json:"name"`
	Tasks     []int64    `json:"tasks"`     // start, length, name, outcome, pid; by start
	Incidents [][3]int64 `json:"incidents"` // time, index, 1 for a verdict
}

type playMark struct {
	At   int64  `json:"at"`
	Name string `json:"name"`
}

// texts numbers strings in the order that they are first seen.
type texts struct {
	list  []string
	index map[string]int
}

func (t *texts) number(text string) int64 {
	n, seen := t.index[text]
	if !seen {
		if t.index == nil {
			t.index = map[string]int{}
		}
		n = len(t.list)
		t.index[text], t.list = n, append(t.list, text)
	}
	return int64(n)
}

func newTimeline(run *record.Run, s Summary) timeline {
	whole := func(seconds float64) int64 { return int64(math.Round(milliseconds(seconds) * 1000)) }
	line := timeline{Length: max(whole(s.Seconds), 1), Hosts: []hostRow{}, Plays: []playMark{}}
	var hosts, names, outcomes texts
	row := func(host string) *hostRow {
		n := hosts.number(host)
		if int(n) == len(line.Hosts) {
			line.Hosts = append(line.Hosts, hostRow{Name: host, Tasks: []int64{}, Incidents: [][3]int64{}})
		}
		return &line.Hosts[n]
	}
	byStart := func(a, b record.Task) int { return cmp.Or(cmp.Compare(began(a), began(b)), cmp.Compare(a.ID, b.ID)) }
	for _, task := range slices.SortedFunc(slices.Values(run.Tasks), byStart) {
		r := row(task.Host)
		r.Tasks = append(r.Tasks, whole(began(task)-s.Run.At), whole(took(task)),
			names.number(title(task.Name, task.Action)), outcomes.number(task.Outcome), int64(task.PID))
	}
	for n, incident := range s.Incidents {
		mark := [3]int64{whole(incident.At - s.Run.At), int64(n), 0}
		if incident.Verdict {
			mark[2] = 1
		}
		about := incident.Hosts
		if len(about) == 0 {
			about = []string{"(controller)"}
		}
		for _, host := range about {
			r := row(host)
			r.Incidents = append(r.Incidents, mark)
		}
	}
	for _, play := range s.Plays {
		line.Plays = append(line.Plays, playMark{whole(play.At - s.Run.At), play.Name})
	}
	line.Names, line.Outcomes = listed(names.list), listed(outcomes.list)
	return line
}

// The timeline marks every failed task, so the table can stop here.
const failuresOnPage = 200

// Page writes the run as one HTML file that loads nothing.
func Page(w io.Writer, run *record.Run) error {
	// Parsed here and not at start-up, which every Ansible run waits for.
	page, err := template.New("page.html").Funcs(template.FuncMap{
		"duration": duration, "title": title, "subject": subject, "cause": cause, "draw": draw, "count": count,
	}).ParseFS(pageFiles, "page/page.html")
	if err != nil {
		return err
	}
	style, _ := pageFiles.ReadFile("page/page.css")
	script, _ := pageFiles.ReadFile("page/timeline.js")
	s := Summarize(run)
	failures := s.OtherFailures()
	shown := min(len(failures), failuresOnPage)
	return page.Execute(w, map[string]any{
		"Summary": s, "Timeline": newTimeline(run, s), "Failures": failures[:shown], "MoreFailures": len(failures) - shown,
		"Style": template.CSS(style), "Script": template.JS(script),
	})
}
