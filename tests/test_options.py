"""Options, and what stops a run before its first task."""

import json
import shutil

import pytest

from harness.environments import SHIM


def stops(run, *words):
    text = " ".join(run.stderr.split())
    return run.rc == 1 and "ok: [" not in run.stdout and all(word in text for word in words)


@pytest.mark.parametrize("guard", ["callback", "linear", "run"])
def test_a_wrong_mode_stops_the_run(project, guard):
    project.tasks("- debug:")
    assert stops(project.run(guard=guard, mode="spwan"), "FORKGUARD_MODE", "spwan", "auto, spawn or watch")


@pytest.mark.once
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("deadline = soon", ["deadline in [forkguard]", "ansible.cfg", "seconds"]),
        ("leak_grace = -1", ["leak_grace", "seconds"]),
        ("notice_after = nan", ["notice_after", "seconds"]),
        ("dedline = 5", ["dedline", "deadline"]),
    ],
)
def test_a_wrong_line_stops_the_run(project, line, words):
    project.tasks("- debug:")
    project.write("ansible.cfg", f"[forkguard]\n{line}\n")
    assert stops(project.run(guard="callback"), *words)


def test_options_as_people_write_them(project):
    project.tasks("- debug:")
    (project.dir / "ansible.cfg").write_bytes(b'[forkguard]\r\nMode: "Watch" ; for now\r\ndeadline =\r\nleak_grace=1.5')
    assert project.run(guard="callback").rc == 0
    assert all(task["watched"] for task in project.recorded_tasks())


def test_a_tasks_own_deadline(project):
    project.hosts("h1", "h2 limit=0.5", "h3 limit=never")
    project.tasks("""
    - shell: "[ {{ inventory_hostname }} = h1 ] || sleep 80"
      vars: {forkguard_deadline: "{{ limit | default(0) }}"}
    """)
    run = project.run()
    assert [run.recap[host]["failed"] for host in ("h1", "h2", "h3")] == [0, 1, 1]
    assert '"deadline: ' in run.stdout and "bad-option: forkguard_deadline is 'never'" in run.stdout


@pytest.mark.once
@pytest.mark.parametrize("fault", ["missing", "exits", "stranger", "other version", "no template"])
def test_a_broken_installation_stops_the_run(project, fault):
    copy = project.dir / "site"
    shutil.copytree(SHIM, copy, ignore=shutil.ignore_patterns("bin", "__pycache__", "*.egg-info"))
    binary = copy / "forkguard/bin/forkguard"
    binary.parent.mkdir()
    scripts = {"exits": "exit 7", "stranger": "echo hello; exec sleep 60"}
    if fault in scripts:
        project.write(binary, f"#!/bin/sh\n{scripts[fault]}\n", executable=True)
    elif fault != "missing":
        binary.symlink_to(SHIM / "forkguard/bin/forkguard")
    if fault == "other version":
        with open(copy / "forkguard/__init__.py", "a") as package:
            package.write('VERSION = "0.0.0"\n')
    if fault == "no template":
        project.write(copy / "forkguard/template.py", "raise ImportError('half an installation')")
    project.tasks("- debug:")
    run = project.run(guard="callback", env={"ANSIBLE_COLLECTIONS_PATH": copy, "PYTHONPATH": copy})
    assert stops(run, "forkguard:", "half an installation" if fault == "no template" else "reinstall")


@pytest.mark.ansible(since="2.10")
@pytest.mark.parametrize(("kind", "name"), [("callback", "guard"), ("strategy", "linear")])
def test_ansible_doc_shows_the_options(project, kind, name):
    run = project.run("ansible-doc", "--json", "-t", kind, f"forkguard.core.{name}", guard=None)
    (plugin,) = json.loads(run.stdout).values()
    assert set(plugin["doc"]["options"]) == {"mode", "notice_after", "leak_grace", "deadline", "look_at_target"}
