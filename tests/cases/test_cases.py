"""Runs each case folder and compares it with its expect.json; README.md describes the keys."""

import configparser
import contextlib
import json
import re
import resource
import shutil
import string
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import is_alive, wait_for
from harness.sshd import free_port

HERE = Path(__file__).parent
CASES = {
    str(file.parent.relative_to(HERE)): json.loads(file.read_text()) for file in sorted(HERE.glob("*/*/expect.json"))
}
# For a busy machine, yet short of the 90 s after which some hangs end by themselves.
SLACK = 50
STEADY = 3


def expectation(name, ansible, mode=None):
    expect = CASES[name]
    for versions, differences in expect.get("versions", {}).items():
        first, last = versions.split("-")
        if ansible.since(first) and ansible.until(last):
            expect = {**expect, **differences}
    return {**expect, **expect.get(mode, {})}


@pytest.fixture
def case(request, project):
    name = request.param
    shutil.copytree(HERE / name, project.dir, dirs_exist_ok=True)
    if (project.dir / "env").exists():
        settings = string.Template((project.dir / "env").read_text()).safe_substitute(project.env)
        project.env.update(line.split("=", 1) for line in settings.splitlines())
    if (project.dir / "setup").exists():
        assert project.run(project.dir / "setup", guard=None).rc == 0
    for pattern in CASES[name].get("may_outlive", []):
        project.may_outlive(pattern)
    if CASES[name].get("sshd"):
        sshd = request.getfixturevalue("sshd")
        if (project.dir / "relay.py").exists():
            start_relay(project, sshd)
    return name


def start_relay(project, sshd):
    port = free_port()
    project.start(sys.executable, "relay.py", port, sshd.port, project.dir, guard=None)
    wait_for((project.dir / "relay-ready").exists, "the relay")
    sshd.config.write_text(f"Host victim\n  Port {port}\n{sshd.config.read_text()}")


def enable_callback(project):
    """In ansible.cfg, as `forkguard enable` does. Returns the environment that leaves the choice to that file."""
    key = "callbacks_enabled" if project.ansible.since("2.11") else "callback_whitelist"
    config = configparser.ConfigParser(interpolation=None)
    config.read(project.dir / "ansible.cfg")
    config.read_dict({"defaults": {key: "forkguard.core.guard"}})
    with open(project.dir / "ansible.cfg", "w") as file:
        config.write(file)
    return {f"ANSIBLE_{key.upper()}": None}


def check(project, case, mode, guard="run"):
    expect = expectation(case, project.ansible, mode)

    def limit():
        if "nofile" in expect:
            resource.setrlimit(resource.RLIMIT_NOFILE, (expect["nofile"],) * 2)

    env = enable_callback(project) if guard == "callback" else {}
    earlier, began = len(project.records()), time.monotonic()
    run = project.start(*expect.get("command", ()), guard=guard, mode=mode, env=env, preexec_fn=limit)
    if expect["rc"] == "running":
        for pattern in expect["output_matches"]:
            run.wait_for_output(pattern, expect["within_s"] + SLACK)
        # Nothing may fail afterwards either.
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.process.wait(max(STEADY, began + expect["within_s"] - time.monotonic()))
        assert run.rc is None
    else:
        run.wait(expect["within_s"] + SLACK)
        assert run.rc in (expect["rc"] if isinstance(expect["rc"], list) else [expect["rc"]])
        if run.rc < 0:  # the sidecar has the last word
            wait_for(lambda: not project.processes(), "the sidecar to end")

    for host, counts in expect.get("recap", {}).items():
        assert {key: run.recap[host][key] for key in counts} == counts, host
    assert [pattern for pattern in expect.get("output_matches", []) if not re.search(pattern, run.output)] == []
    assert [pattern for pattern in expect.get("output_lacks", []) if re.search(pattern, run.output)] == []
    for pid_file in expect.get("alive_after_run", []):
        assert is_alive(int((project.dir / pid_file).read_text()))
    if "PLAY [" in run.stdout:
        assert len(project.records()) > earlier, "the run was not guarded"
        assert project.recorded_tasks() or not run.recap, "no task went through the guard"
    else:  # a run has no record before its first play
        assert re.search("^forkguard: ", run.stderr, re.M), "the run was not guarded"
    if mode is None and not expect.get("may_fork"):
        assert {task["forked_for"] for task in project.recorded_tasks() if task["watched"]} <= {"action fault"}


def cases(names):
    """Each on the versions that it is written for."""

    def bounds(expect):
        return {key: f"2.{expect[key]}" for key in ("since", "until") if key in expect}

    return pytest.mark.parametrize(
        "case", [pytest.param(name, marks=pytest.mark.versions(**bounds(CASES[name]))) for name in names], indirect=True
    )


@pytest.mark.each
@cases(CASES)
def test_default(project, case):
    check(project, case, None, guard="run" if case.startswith("field/") else "callback")


@pytest.mark.slow
@cases(CASES)
def test_default_by_the_other_way_in(project, case):
    check(project, case, None, guard="callback" if case.startswith("field/") else "run")


@cases(name for name in CASES if "watch" in CASES[name] or name == "faults/slot-reuse")
def test_watch(project, case):
    check(project, case, "watch")


@pytest.mark.slow
@cases(name for name in CASES if "watch" not in CASES[name] and name != "faults/slot-reuse")
def test_watch_the_rest(project, case):
    check(project, case, "watch")


@cases(name for name in CASES if name.startswith("faults/"))
def test_spawned_workers(project, case):
    """The `fault` action is a third-party plugin, so by default its worker is a fork."""
    check(project, case, "spawn")


def findings(project, run):
    """What `diagnose` sees now; nothing once the run has ended."""
    looked = project.forkguard("diagnose", "--json", run.pid)
    if looked.rc == 2:
        run.wait(5)
        return []
    return looked.json()["findings"]


def start_unguarded(project):
    run = project.start(guard=None)
    run.wait_for_output(r"PLAY \[")
    return run


@pytest.mark.ansible(since="2.15")
@pytest.mark.parametrize("case", [name for name in CASES if "diagnose" in CASES[name]], indirect=True)
@pytest.mark.slow
def test_diagnose_names_the_hang(project, case):
    wanted = set(expectation(case, project.ansible)["diagnose"].split("|"))
    run = start_unguarded(project)
    unseen_at = time.monotonic()

    def seen_steadily():
        nonlocal unseen_at
        assert run.rc is None, "the unguarded run does not hang"
        kinds = {finding["kind"] for finding in findings(project, run)}
        assert kinds <= wanted | {"waiting"}
        if not kinds & wanted:
            unseen_at = time.monotonic()
        return time.monotonic() - unseen_at > STEADY

    wait_for(seen_steadily, f"a finding of {wanted}", SLACK, interval=0.5)


@pytest.mark.thorough
@pytest.mark.parametrize("case", [name for name in CASES if name.startswith("healthy/")], indirect=True)
@pytest.mark.slow
def test_diagnose_finds_only_waiting_in_a_healthy_run(project, case):
    run = start_unguarded(project)
    # From outside, an orphan that will answer late looks like one that never will.
    orphan = (
        {("leaked-pipe", "suspected")} if case in ("healthy/local-waits", "healthy/orphan-keeps-streaming") else set()
    )

    def ended():
        assert {(f["kind"], f["certainty"]) for f in findings(project, run) if f["kind"] != "waiting"} <= orphan
        return run.rc is not None

    wait_for(ended, "the run to end", CASES[case]["within_s"] + SLACK, interval=0.3)
    assert run.rc == 0
