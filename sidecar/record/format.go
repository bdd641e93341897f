// Package record keeps, and reads back, one JSON Lines file per guarded run.
//
// Users keep these files, so the format has its own types: a field may be added,
// but none is renamed or given another meaning without a new Version. Times are
// Unix seconds. docs/record.md describes the format.
package record

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

// Outcomes that the record's readers treat specially; Ansible's others pass through.
const (
	Failed      = "failed"
	Unreachable = "unreachable"
	Cancelled   = "cancelled" // the run ended before the task had a result
)

// Header is a record's first line.
type Header struct {
	Version       int      `json:"version"` // set by Create
	RunID         string   `json:"id"`
	At            float64  `json:"at"`
	ControllerPID int      `json:"controller_pid"`
	Mode          string   `json:"mode"`
	Forkguard     string   `json:"forkguard"`
	Ansible       string   `json:"ansible"`
	Python        string   `json:"python"`
	Playbooks     []string `json:"playbooks"`
}

// Play is the start of a play, or of one batch of a serial play.
type Play struct {
	At    float64 `json:"at"`
	Name  string  `json:"name"`
	Hosts int     `json:"hosts"`
	Forks int     `json:"forks"`
}

// Task is one host's finished run of one task.
type Task struct {
	ID      uint32  `json:"id"`
	Host    string  `json:"host"`
	Name    string  `json:"name"`
	Action  string  `json:"action"`
	Queued  float64 `json:"queued"`
	Started float64 `json:"started"` // 0 if it never had a worker
	Ended   float64 `json:"ended"`
	Outcome string  `json:"outcome"`
	PID     int     `json:"pid"`
	Watched bool    `json:"watched"` // Ansible forked its worker; otherwise the sidecar spawned it
	// ForkedFor names the plugin or change that ruled out spawning. It is empty in watch mode.
	ForkedFor string `json:"forked_for,omitempty"`
}

// Fallback says that the run went on in a lesser way.
type Fallback struct {
	At     float64 `json:"at"`
	Kind   string  `json:"kind"`
	Reason string  `json:"reason"`
}

// Restart says that a new sidecar took over the run.
type Restart struct {
	At     float64 `json:"at"`
	Reason string  `json:"reason"`
}

// Incident is a verdict, which failed a task, or a notice, which did not.
type Incident struct {
	At                float64  `json:"at"`
	Verdict           bool     `json:"verdict"`
	Kind              string   `json:"kind"`
	Certainty         string   `json:"certainty,omitempty"`
	Hosts             []string `json:"hosts,omitempty"` // none if it is about the controller
	Task              uint32   `json:"task,omitempty"`
	TaskName          string   `json:"task_name,omitempty"`
	PID               int      `json:"pid,omitempty"`
	Message           string   `json:"message"`
	Evidence          []string `json:"evidence,omitempty"`
	Waits             []string `json:"waits,omitempty"`
	Remedy            string   `json:"remedy,omitempty"`
	Plugin            string   `json:"plugin,omitempty"`
	Stack             string   `json:"stack,omitempty"`
	MayStillBeRunning bool     `json:"may_still_be_running,omitempty"`
	Graph             *Graph   `json:"graph,omitempty"`
}

// Graph is the part of the wait graph that explains an incident.
type Graph struct {
	Nodes []Node `json:"nodes"` // the stuck process first
	Edges []Edge `json:"edges"`
}

// Node is a process.
type Node struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`            // the program, never its command line
	State string `json:"state,omitempty"` // what it is doing, in words
	Stuck bool   `json:"stuck,omitempty"` // it can never go on
}

// Edge says that one process waits for another.
type Edge struct {
	From  int    `json:"from"`
	To    int    `json:"to"`
	Label string `json:"label"` // reads between the two names
}

// End is the last line of a run that the sidecar saw out.
type End struct {
	At     float64 `json:"at"`
	Reason string  `json:"reason"` // Finished, or what happened instead
}

// Finished is the End of a run whose controller said goodbye.
const Finished = "finished"

// Omitted counts the lines that one sidecar had no room or time to write.
type Omitted struct {
	Lines    int            `json:"lines"`
	Outcomes map[string]int `json:"outcomes,omitempty"` // of those that were tasks
	Watched  int            `json:"watched,omitempty"`
}

// line is an object with one key, which names what it holds.
type line struct {
	Run      *Header   `json:"run,omitempty"`
	Play     *Play     `json:"play,omitempty"`
	Task     *Task     `json:"task,omitempty"`
	Fallback *Fallback `json:"fallback,omitempty"`
	Restart  *Restart  `json:"restart,omitempty"`
	Incident *Incident `json:"incident,omitempty"`
	Omitted  *Omitted  `json:"omitted,omitempty"`
	End      *End      `json:"end,omitempty"`
}

// Entry is a Play, Task, Fallback, Restart or Incident.
type Entry interface{ line() line }

func (p Play) line() line     { return line{Play: &p} }
func (t Task) line() line     { return line{Task: &t} }
func (f Fallback) line() line { return line{Fallback: &f} }
func (r Restart) line() line  { return line{Restart: &r} }
func (i Incident) line() line { return line{Incident: &i} }
