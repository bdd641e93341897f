package procs

// Schedule is how one thread stands with the scheduler. Two are equal only if it has not been off a CPU anew.
type Schedule struct {
	PID, TID int
	State    State // empty if it has ended, or the system does not show it
	Switches uint64
}

// Schedules lists a process's threads, the main one first.
func Schedules(pid int) []Schedule {
	var threads []Schedule
	for _, tid := range append([]int{pid}, otherThreads(pid)...) {
		threads = append(threads, Schedule{PID: pid, TID: tid}.Now())
	}
	return threads
}

// Now reads the same thread again.
func (s Schedule) Now() Schedule {
	s.State, s.Switches, _ = readSchedule(s.PID, s.TID)
	return s
}
