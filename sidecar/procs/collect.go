package procs

import "slices"

// maxFollowed bounds how many outside processes' own waits are followed. The waits of the rest stay open.
const maxFollowed = 500

// Collector builds one snapshot in steps, from cheap to dear, so that a caller can stop early.
type Collector struct {
	Snapshot
	// Readers is how many processes' descriptors to list at once. The sidecar leaves it
	// at 0: each reader takes a thread, which a limit on processes may refuse.
	Readers     int
	table       *Table
	descriptors map[int]listing
	holders     map[string][]int // who has each target open; nil until the machine is searched
	sockets     socketLists
}

// listing is a process's descriptors. Only FD and Target are sure to be set.
type listing struct {
	files []File
	err   error
}

// NewCollector starts an empty snapshot. The table should be fresh.
func NewCollector(table *Table) *Collector {
	return &Collector{Processes: map[int]*Process{}, Partial: table.partial, table: table, descriptors: map[int]listing{}}
}

// Add reads one process and its threads' waits, unless it has already. It returns nil if the process is gone.
func (c *Collector) Add(pid int) *Process {
	if known := c.Processes[pid]; known != nil {
		return known
	}
	ran := runTime(pid)
	status, err := Read(pid)
	if err != nil {
		return nil
	}
	process := &Process{Status: status, ran: ran}
	for _, child := range c.table.Children(pid) {
		process.Children = append(process.Children, child.PID)
	}
	if status.State != Zombie {
		c.readThreads(process)
		if c.table.partial {
			addHiddenChildren(process)
		}
	}
	c.Processes[pid] = process
	return process
}

// AddTree reads a process and its descendants.
func (c *Collector) AddTree(pid int) {
	c.Add(pid)
	for _, entry := range c.table.Descendants(pid) {
		c.Add(entry.PID)
	}
}

// Readable returns why a process's descriptors cannot be read, or nil.
func (c *Collector) Readable(pid int) error { return c.list(pid).err }

func (c *Collector) list(pid int) listing {
	known, found := c.descriptors[pid]
	if !found {
		known.files, known.err = listFiles(pid)
		c.descriptors[pid] = known
	}
	return known
}

// Search looks among pids, which are in the snapshot, for the holders of what they wait on.
func (c *Collector) Search(pids []int) {
	wanted := map[string]bool{}
	for _, pid := range pids {
		for _, target := range c.Processes[pid].awaited() {
			wanted[target] = true
		}
	}
	if len(wanted) == 0 {
		return
	}
	for _, pid := range pids {
		c.noteHoldings(c.Processes[pid], wanted)
	}
}

// SearchMachine adds every holder of what pids wait on, and follows those holders' waits in turn.
// The run's controller tells which other processes may have to do with the run.
func (c *Collector) SearchMachine(pids []int, controller ID) {
	awaits := func(pid int) bool { return c.Processes[pid] != nil && len(c.Processes[pid].awaited()) > 0 }
	if c.holders == nil && slices.ContainsFunc(pids, awaits) {
		c.findHolders(controller)
		c.Partial = c.Partial || c.table.partial
	}
	for budget := len(pids) + maxFollowed; len(pids) > 0 && budget > 0; {
		wanted, holders := map[string]bool{}, map[int]bool{}
		for _, pid := range pids {
			if process := c.Processes[pid]; process != nil && !process.Searched {
				process.Searched = !c.table.partial
				budget--
				for _, target := range process.awaited() {
					if !wanted[target] {
						wanted[target] = true
						for _, holder := range c.holders[target] {
							holders[holder] = true
						}
					}
				}
			}
		}
		pids = c.addHolders(holders, wanted, controller)
	}
}

// addHolders returns the processes whose waits are worth following.
func (c *Collector) addHolders(holders map[int]bool, wanted map[string]bool, controller ID) []int {
	var next []int
	for pid := range holders {
		holder := c.Add(pid)
		if holder == nil {
			continue
		}
		c.noteHoldings(holder, wanted)
		if len(holder.Holds) > 0 && holder.follows(controller) {
			next = append(next, c.AddHolder(pid, controller)...)
		}
	}
	return next
}

// AddHolder reads a process that holds something, with its descendants unless it is older
// than the run: a terminal emulator, say, can have any number. It returns the pids that it read.
func (c *Collector) AddHolder(pid int, controller ID) []int {
	holder := c.Add(pid)
	if holder == nil {
		return nil
	}
	if !holder.follows(controller) {
		return []int{pid}
	}
	c.AddTree(pid)
	return c.TreePIDs(pid)
}

func (id ID) follows(controller ID) bool { return id.Start >= controller.Start && id != controller }

// FindPeer marks each wait of process that Asks a socket whose other end server has.
func (c *Collector) FindPeer(process *Process, server int) {
	for _, thread := range process.Threads {
		if !thread.Wait.Asks() {
			continue
		}
		peer := peerOf(thread.Wait.Files[0].Target)
		if slices.ContainsFunc(c.list(server).files, func(f File) bool { return f.Target == peer }) {
			thread.Wait.Files[0].Peer = server
		}
	}
}

func (c *Collector) noteHoldings(process *Process, wanted map[string]bool) {
	for _, file := range c.list(process.PID).files {
		if wanted[file.Target] && !slices.ContainsFunc(process.Holds, func(f File) bool { return f.FD == file.FD }) {
			process.Holds = append(process.Holds, detail(process.PID, file))
		}
	}
}

func (p *Process) awaited() []string {
	var targets []string
	for _, thread := range p.Threads {
		for _, file := range thread.Wait.Files {
			if file.HasHolders(thread.Wait.Call) {
				targets = append(targets, file.Target)
			}
		}
	}
	return targets
}
