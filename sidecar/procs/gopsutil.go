package procs

import (
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// Usage returns the CPU time and resident memory of the given processes together.
// One that has ended counts for nothing.
func Usage(pids ...int) (cpu time.Duration, memory uint64) {
	for _, pid := range pids {
		if status, err := Read(pid); err == nil && status.Memory > 0 {
			cpu, memory = cpu+status.CPU, memory+status.Memory
			continue
		}
		p := &process.Process{Pid: int32(pid)}
		if times, err := p.Times(); err == nil {
			cpu += time.Duration((times.User + times.System) * float64(time.Second))
		}
		if info, err := p.MemoryInfo(); err == nil {
			memory += info.RSS
		}
	}
	return cpu, memory
}

// PIDs lists the machine's processes.
func PIDs() ([]int, error) {
	listed, err := process.Pids()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	pids := make([]int, len(listed))
	for i, pid := range listed {
		pids[i] = int(pid)
	}
	return pids, nil
}
