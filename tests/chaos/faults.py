"""One round: a run, faults at random moments, and what it left behind."""

import contextlib
import json
import signal
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from chaos import playbook
from harness import Project, processes

# Stops are rarer, since a stopped worker holds its host up for ten seconds.
FAULTS = {
    ("worker", signal.SIGKILL): 50,
    ("worker", signal.SIGTERM): 10,
    ("worker", signal.SIGSEGV): 5,
    ("worker", signal.SIGSTOP): 3,
    ("template", signal.SIGKILL): 10,
    ("template", signal.SIGSTOP): 3,
    ("sidecar", signal.SIGKILL): 10,
    ("sidecar", signal.SIGTERM): 2,
    ("sidecar", signal.SIGSTOP): 3,
}
# A part that is lost at every start is taken for a broken installation, and ends the run.
MOST_LOSSES_BETWEEN_RESULTS = 4
HUNG_AFTER = 90  # seconds without a result


@dataclass
class Tally:
    faults: Counter = field(default_factory=Counter)
    tasks: int = 0
    failed: int = 0
    problems: list = field(default_factory=list)


def run_dir_of(sidecar):
    return Path(sidecar.cmdline()[3])


def cast(project, run):
    """The run's live processes by role, found by this project's mark in their environment."""
    roles = {"worker": [], "template": [], "sidecar": []}
    for process in project.processes():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if words[1:2] == ["sidecar"]:
                roles["sidecar"].append(process)
            elif any(word.endswith("forkguard/template.py") for word in words):
                parent = process.parent()
                if parent and parent.cmdline()[1:2] == ["sidecar"]:
                    roles["template"].append(process)
                else:
                    roles["worker"].append(process)
            elif process.ppid() == run.pid and words == psutil.Process(run.pid).cmdline():
                roles["worker"].append(process)
    return roles


def _is_worker(process, run_dirs):
    """A fork that is about to exec a command looks like its parent, but keeps no breadcrumbs."""
    return any((run_dir / f"{process.pid}.breadcrumbs").exists() for run_dir in run_dirs)


def play_round(ansible, seed, most_faults, steps=25):
    random = Random(seed)
    project = Project(ansible)
    expected = playbook.write(project, random, hosts=random.randint(3, 8), steps=steps)
    mode = random.choice(["auto", "spawn", "watch"])
    env = {"ANSIBLE_FORKS": random.randint(2, 8), "FORKGUARD_POLL_EXITS": random.choice([None, None, "1"])}
    tally, run_dirs = Tally(), set()
    try:
        run = project.start(mode=mode, env=env, preexec_fn=_no_core_files)
        possible = [fault for fault in FAULTS if mode != "watch" or fault[0] != "template"]
        plan = random.choices(possible, [FAULTS[fault] for fault in possible], k=most_faults)
        _disturb(project, run, random, plan, tally, run_dirs)
        if run.rc is not None:
            worker_faults = sum(count for fault, count in tally.faults.items() if fault.startswith("worker"))
            tally.problems += playbook.audit(project, expected, worker_faults)
            tally.problems += _leftovers(project, run, run_dirs)
        results = playbook.results(project)
        tally.tasks, tally.failed = len(results), sum(failed for _, _, failed, *_ in results)
        if tally.problems:
            tally.problems.append(f"round {seed}: {mode} {json.dumps(env)} {dict(tally.faults)}\n{run!r}")
    finally:
        project.close()
    return tally


def _no_core_files():
    psutil.Process().rlimit(psutil.RLIMIT_CORE, (0, 0))


def _disturb(project, run, random, plan, tally, run_dirs):
    results, losses, progress_at = 0, 0, time.monotonic()
    while run.rc is None:
        time.sleep(random.expovariate(1 / 0.3))
        if (now := len(playbook.results(project))) > results:
            results, losses, progress_at = now, 0, time.monotonic()
        elif time.monotonic() - progress_at > HUNG_AFTER:
            tally.problems.append(f"hung after {results} results: {list(map(processes.describe, project.processes()))}")
            return
        # Before the first result a lost sidecar is a failure to start, and ends the run by design.
        if not results or not plan:
            continue
        role, fault = plan[-1]
        if role != "worker" and losses >= MOST_LOSSES_BETWEEN_RESULTS:
            continue
        with contextlib.suppress(psutil.Error, IndexError):
            roles = cast(project, run)
            run_dirs.update(map(run_dir_of, roles["sidecar"]))
            victim = random.choice([one for one in roles[role] if role != "worker" or _is_worker(one, run_dirs)])
            victim.send_signal(fault)
            plan.pop()
            losses += role != "worker"
            tally.faults[f"{role} {fault.name}"] += 1


def _leftovers(project, run, run_dirs):
    def left():
        return [*map(processes.describe, project.processes()), *(str(path) for path in run_dirs if path.exists())]

    with contextlib.suppress(AssertionError):
        processes.wait_for(lambda: not left(), timeout=5)
    problems = [f"left behind: {what}" for what in left()]
    return problems + ([f"exit status {run.rc}"] if run.rc else [])
