"""Times one playbook in alternating pairs: the peer, and the same with the guard's callback enabled."""

import contextlib
import re
import shutil
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness import Project, Sshd, environment, mitogen
from harness.project import PLAYBOOK

TIME_LIMIT = 3600


class ScaledProject(Project):
    scale = 1

    def hosts(self, *lines, **variables):
        scaled = (re.sub(r"(?<=\[1:)\d+", lambda last: str(round(int(last[0]) * self.scale)), line) for line in lines)
        super().hosts(*scaled, **variables)


@contextlib.contextmanager
def scratch(ansible, scale=1):
    project = ScaledProject(ansible)
    project.scale = scale
    del project.env["PYTHONUNBUFFERED"], project.env["ANSIBLE_ACTION_PLUGINS"]
    project.env["ANSIBLE_PIPELINING"] = "true"
    try:
        yield project
    finally:
        project.close()


def timed(project, *command, **options):
    """A command's seconds and its run, which must succeed."""
    began = time.perf_counter()
    run = project.start(*command, **options)
    # With a timeout, wait() polls in steps that would show in short times.
    watchdog = threading.Timer(TIME_LIMIT, run.process.kill)
    watchdog.daemon = True
    watchdog.start()
    run.process.wait()
    seconds = time.perf_counter() - began
    watchdog.cancel()
    assert run.rc == 0, repr(run)  # now, while its log exists
    return seconds, run


def spread(values, digits=2):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


@dataclass(frozen=True)
class Comparison:
    fill: Callable  # may return the command, if that is not the usual one
    target: float | None  # the peer's time over ours
    pairs: int = 3
    mitogen: bool = False
    ssh: bool = False
    mode: str | None = None
    guard: str = "callback"
    version: str | None = None  # the only Ansible that it runs on
    beside: tuple = ()  # the name of an environment, and its further packages

    def __call__(self, options):
        if self.mitogen and options.ansible == "2.9":
            return "not run: Mitogen needs Ansible 2.10"
        if self.version not in (None, options.ansible):
            return f"not run: it needs Ansible {self.version}"
        extra = ("mitogen", [mitogen.PACKAGE]) if self.mitogen else self.beside
        with scratch(environment(options.ansible, *extra), options.scale) as project, contextlib.ExitStack() as stack:
            sshd = [stack.enter_context(contextlib.closing(Sshd(project)))] if self.ssh else []
            command = self.fill(project, *sshd) or PLAYBOOK
            if self.mitogen:
                mitogen.use_mitogen(project)
            if options.keep:
                shutil.copytree(project.dir, options.keep, dirs_exist_ok=True)
            if options.alone:
                return f"guarded {timed(project, *command, guard=self.guard, mode=options.mode or self.mode)[0]:.1f} s"
            return self._compare(project, command, options.pairs or self.pairs, options.mode or self.mode)

    def _compare(self, project, command, pairs, mode):
        sides = {"peer": {"guard": None}, "ours": {"guard": self.guard, "mode": mode}}
        for side in sides.values():
            # Fills the bytecode caches and opens any ssh masters.
            timed(project, *command, "--limit", "all" if self.ssh else "h1", **side)
        seconds, recaps = {"peer": [], "ours": []}, []
        for pair in range(pairs):
            for name in ("peer", "ours") if pair % 2 == 0 else ("ours", "peer"):
                shutil.rmtree(project.dir / "out", ignore_errors=True)
                taken, run = timed(project, *command, **sides[name])
                seconds[name].append(taken)
                recaps.append(run.recap)
        assert recaps[0] and all(recap == recaps[0] for recap in recaps), "the recaps differ"
        records = project.records()
        assert len(records) == pairs + 1, "a run was not guarded"

        tasks = [line["task"] for line in records[-1] if "task" in line]
        ratios = [peer / ours for peer, ours in zip(seconds["peer"], seconds["ours"], strict=True)]
        target = 0.95 if mode == "watch" else self.target
        return (
            f"{spread(ratios)}x{f', target {target}x' if target else ''}; "
            f"{'Mitogen' if self.mitogen else 'stock'} {spread(seconds['peer'])} s, "
            f"guarded {spread(seconds['ours'])} s; "
            f"{len(tasks)} tasks, {sum(task['watched'] for task in tasks)} watched, "
            f"{1000 * statistics.median(seconds['ours']) / len(tasks):.1f} ms each; {pairs} pairs"
        )
