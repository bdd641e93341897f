package supervisor

import (
	"sync"
	"time"

	"forkguard/sidecar/inspect"
	"forkguard/sidecar/procs"
)

const (
	// The kernel counts CPU time in hundredths of a second.
	shortestSpan = 200 * time.Millisecond
	longestSpan  = 5 * time.Second
)

// loadSampler measures what each worker and its descendants use, when somebody asks.
type loadSampler struct {
	mu    sync.Mutex // guards the rest
	table procs.Table
	last  loadSample
}

type loadSample struct {
	at    time.Time
	loads map[int]load // by worker
}

type load struct {
	cpu        time.Duration
	cpuPercent float64
	memory     uint64
}

// measure gives the load since the last call, or waits a moment to have one.
func (m *loadSampler) measure(tasks []inspect.Task) []load {
	if len(tasks) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.last.at) > longestSpan {
		m.last = m.take(tasks)
	}
	time.Sleep(time.Until(m.last.at.Add(shortestSpan)))
	now := m.take(tasks)
	loads := make([]load, len(tasks))
	for i, task := range tasks {
		loads[i] = now.loads[task.PID]
		if before, seen := m.last.loads[task.PID]; seen {
			loads[i].cpuPercent = 100 * max(loads[i].cpu-before.cpu, 0).Seconds() / now.at.Sub(m.last.at).Seconds()
		}
	}
	m.last = now
	return loads
}

func (m *loadSampler) take(tasks []inspect.Task) loadSample {
	_ = m.table.Refresh() // without it the workers themselves are still measured
	taken := loadSample{at: time.Now(), loads: make(map[int]load, len(tasks))}
	for _, task := range tasks {
		family := []int{task.PID}
		for _, descendant := range m.table.Descendants(task.PID) {
			family = append(family, descendant.PID)
		}
		cpu, memory := procs.Usage(family...)
		taken.loads[task.PID] = load{cpu: cpu, memory: memory}
	}
	return taken
}
