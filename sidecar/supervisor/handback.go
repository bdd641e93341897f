package supervisor

import "forkguard/plugin"

// handBack parts a task from its spawned worker, which exits. The controller forks the next one.
func (s *Supervisor) handBack(back *plugin.TaskHandedBack) {
	t := s.tasks[back.GetTask()]
	if t == nil || t.worker == nil {
		return
	}
	w := t.worker
	w.task, t.worker, t.pid = nil, nil, 0
	t.Watched, t.ForkedFor = true, back.GetForkedFor()
	s.dismiss(w)
}
