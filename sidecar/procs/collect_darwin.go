package procs

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"time"
)

const lsofLimit = 5 * time.Second

var errUnseen = errors.New("macOS does not show it")

// readThreads stands one thread in for all, since macOS shows no thread's wait. The pipes
// that the process could be reading are all that is known.
func (c *Collector) readThreads(process *Process) {
	c.listMachine()
	wait := vague(Unseen, c.list(process.PID).files, func(f File) bool { return f.IsPipe() && f.Read })
	for i := range wait.Files {
		wait.Files[i].Write = false
	}
	process.Threads = []Thread{{TID: process.PID, State: process.State, Wait: wait}}
}

// listMachine runs lsof once for the snapshot, which costs little more than asking for one process.
func (c *Collector) listMachine() {
	if _, done := c.descriptors[0]; done {
		return
	}
	c.descriptors[0] = listing{}
	files := lsof()
	for _, entry := range c.table.All() {
		found := listing{files: files[entry.PID]}
		if found.files == nil {
			found.err = errUnseen
		}
		c.descriptors[entry.PID] = found
	}
}

func listFiles(pid int) ([]File, error) {
	if files := lsof("-p", strconv.Itoa(pid))[pid]; files != nil {
		return files, nil
	}
	return nil, errUnseen
}

func lsof(selection ...string) map[int][]File {
	ctx, cancel := context.WithTimeout(context.Background(), lsofLimit)
	defer cancel()
	// It exits 1 if any one process could not be read, and still prints the rest.
	output, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", append(selection, lsofArguments...)...).Output()
	return parseLsof(string(output))
}

type socketLists struct{}

func (*Collector) findRemote(int, string) remote   { return remote{} }
func hidesProcesses() bool                         { return false }
func addHiddenChildren(process *Process)           { process.MayHaveChildren = true }
func peerOf(string) string                         { return "" }
func otherThreads(int) []int                       { return nil }
func runTime(int) int64                            { return 0 }
func detail(_ int, file File) File                 { return file }
func readLink(_, fd int) File                      { return File{FD: fd} }
func readCall(_, _ int) (string, error)            { return "", errUnseen }
func readSchedule(_, _ int) (State, uint64, error) { return "", 0, errUnseen }
func callEnds(_, _ int, _ string) bool             { return true }
