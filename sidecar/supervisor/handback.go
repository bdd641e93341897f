package supervisor

import "forkguard/plugin"

// handBack parts a task from its spawned worker, which exits. The controller forks the next one.
func (s *Supervisor) handBack(back *plugin.TaskHandedBack) {
	t := s.tasks[back.GetTask()]
	if t == nil {
		return
	}
	t.Watched, t.ForkedFor = true, back.GetForkedFor()
	if w := t.worker; w != nil {
		w.task, t.worker, t.pid = nil, nil, 0
		s.dismiss(w)
	}
}
