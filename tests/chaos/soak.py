"""Healthy tasks on a saturated machine, which must give no failure and no finding."""

import contextlib
import os
import subprocess
import sys
import time

import psutil

from harness import Project

HOSTS = 100
ROUND = """
- set_fact: {total: "{{ total | default(0) | int + 1 }}"}
- assert: {that: total | int > 0, quiet: true}
- debug: {msg: "{{ total }}"}
- {debug: {msg: never}, when: false}
"""
MODULE = "- command: 'true'\n"
TASKS_A_HOST = 100  # in each play, of which one is a module


def soak(ansible, tasks, mode):
    """Return the number of tasks run, the sidecar's resident bytes and CPU seconds over the run, and the problems."""
    plays = max(tasks // (HOSTS * TASKS_A_HOST), 1)
    project = Project(ansible)
    project.hosts(f"h[1:{HOSTS}]")
    play = project.tasks(ROUND * (TASKS_A_HOST // 4 - 1) + ROUND.rsplit("- {", 1)[0] + MODULE).read_text()
    project.playbook(f"{play}\n" * plays)
    load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        run = project.start("--forks", 20, mode=mode, env={"ANSIBLE_DISPLAY_OK_HOSTS": "0"})
        sidecar, samples = run.sidecar(), []
        while run.rc is None:
            time.sleep(1)
            with contextlib.suppress(psutil.NoSuchProcess):
                samples.append((sidecar.memory_info().rss, sum(sidecar.cpu_times()[:2])))
        done = sum(counts["ok"] + counts["skipped"] for counts in run.recap.values())
        problems = [line for line in run.output.splitlines() if line.startswith(("fatal:", "forkguard:"))]
        problems += [
            f"restarted: {line['restart']}" for record in project.records() for line in record if "restart" in line
        ]
        if run.rc or done != plays * HOSTS * TASKS_A_HOST:
            problems.append(f"exit status {run.rc} after {done} tasks")
    finally:
        for process in load:
            process.kill()
            process.wait()
        left = project.close()
    return done, [sample for sample in samples if sample[0]], problems + [f"left behind: {what}" for what in left]
