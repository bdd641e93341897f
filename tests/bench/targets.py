"""How soon a cause on a target is in the log, and what looking costs on either side. These need root."""

import contextlib
import time

from bench.pairs import scratch, spread
from harness import environment, wait_for
from harness.machine import Machine

NOTICE_AFTER = 3
HOSTS = 200
PROCESSES = 2000


@contextlib.contextmanager
def target(options):
    with scratch(environment(options.ansible)) as project, contextlib.closing(Machine(project)) as machine:
        machine.hosts("h1")
        yield project, machine


def cpu_seconds(process):
    """Its own, and that of the children that it has reaped."""
    return sum(process.cpu_times()[:4])


def cause_latency(options):
    causes = {
        "prompt": "head -n 1 /dev/tty",
        "lock-wait": "flock lock flock lock true",
        "peer-silent": "kill -STOP $PPID; sleep 600",
    }
    delays = {}
    with target(options) as (project, machine):
        for kind, command in causes.items():
            project.tasks(f"- raw: sleep 0; {command}")
            for host in (f"{kind}{n}" for n in range(2)):
                machine.hosts(host)
                run = project.start(mode=options.mode, env={"FORKGUARD_NOTICE_AFTER": NOTICE_AFTER})
                run.wait_for_output(f"forkguard: {kind}: ")
                seen = time.time()
                project.forkguard("fail", "--kill", host, run.pid)
                run.wait()
                (task,) = [task for task in project.recorded_tasks() if task["host"] == host]
                delays.setdefault(kind, []).append(seen - task["started"] - NOTICE_AFTER)
    return ", ".join(f"{kind} {spread(times)} s" for kind, times in delays.items()) + " after notice_after, target 3 s"


def slow_hosts(options):
    """With the default options, from the task's start until the first two rounds of looks are over."""
    watched = 135
    with target(options) as (project, machine):
        machine.hosts(f"h[1:{HOSTS}]", ansible_ssh_timeout=120)
        project.tasks("- raw: sleep 600")
        run = project.start("--forks", HOSTS, mode=options.mode)
        wait_for(lambda: len(machine.processes("sleep")) >= HOSTS, lambda: f"every host:\n{run!r}", 180, interval=1)
        sidecar = run.sidecar()
        cpu, sessions = cpu_seconds(sidecar), machine.sessions()
        time.sleep(watched)
        share, looks = 100 * (cpu_seconds(sidecar) - cpu) / watched, machine.sessions() - sessions
        assert looks >= 2 * HOSTS and "on the target, sleep" in run.stderr, repr(run)
    return f"{share:.1f}% of a core, target 5%, over {watched} s with {HOSTS} slow hosts and {looks} looks"


def crowded_target(options):
    with target(options) as (project, machine):
        # They are older than the task. Its socket and its lock make the look search all of them.
        machine.run(f"for n in $(seq {PROCESSES}); do sleep 600 & done; sleep 4")
        project.tasks("- raw: flock /mnt/lock flock /mnt/lock true", become=True)
        run = project.start(mode=options.mode, env={"FORKGUARD_NOTICE_AFTER": 6})
        (waiter, *_) = wait_for(lambda: machine.processes("flock"), "the command")
        server = next(parent for parent in waiter.parents() if parent.name().startswith("sshd"))
        sidecar, sessions = run.sidecar(), machine.sessions()
        before = cpu_seconds(server), cpu_seconds(sidecar)
        run.wait_for_output("forkguard: lock-wait: ")
        wait_for(lambda: len(server.children()) == 1, "the look's end")
        there, here = cpu_seconds(server) - before[0], cpu_seconds(sidecar) - before[1]
        assert machine.sessions() == sessions + 1
    return f"{there:.2f} s of CPU on a target with {PROCESSES} processes and {here:.2f} s in the sidecar, target 1 s"
