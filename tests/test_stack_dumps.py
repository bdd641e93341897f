"""From 2.22, SIGUSR1 has each of Ansible's processes write its stacks to a file."""

import signal
from pathlib import Path

import pytest

from chaos.faults import run_dir_of
from chaos.gates import GATED, in_flight, open_gate, worker_of
from harness import wait_for

# Ansible imports it after it has set its own handler, and before it starts the guard's callback.
SLOW_TO_LOAD = """
    import os, time
    from ansible.plugins.callback import CallbackBase

    open("loading", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.02)

    class CallbackModule(CallbackBase):
        CALLBACK_NEEDS_ENABLED = True
"""


def stacks_of(project, pid):
    return project.wait_for_file(f"home/.ansible/debug/ansible-{pid}.debug")


def start_and_wait_for_tasks(project, mode=None):
    project.tasks(GATED)
    run = project.start(mode=mode)
    commands = in_flight(project).values()
    return run, [worker_of(command, run_dir_of(run.sidecar())) for command in commands]


@pytest.mark.ansible(since="2.22")
def test_signalling_the_controllers_children_reaches_every_busy_worker(project, mode):
    run, workers = start_and_wait_for_tasks(project, mode)

    for child in run.controller().children():
        child.send_signal(signal.SIGUSR1)

    for worker in workers:
        wait_for(lambda pid=worker.pid: "task_executor.py" in stacks_of(project, pid), "a worker's stack")
    index = stacks_of(project, run.sidecar().pid)
    assert all((f"ansible-{worker.pid}.debug" in index) == (mode == "spawn") for worker in workers)
    open_gate(project)
    assert run.wait().rc == 0


@pytest.mark.ansible(since="2.22")
def test_the_template_survives_the_signal(project):
    run, workers = start_and_wait_for_tasks(project)
    template = workers[0].parent()

    template.send_signal(signal.SIGUSR1)

    wait_for(lambda: "template.py" in stacks_of(project, template.pid), "the template's stack")
    open_gate(project)
    assert run.wait().rc == 0


@pytest.mark.ansible(since="2.22")
def test_the_sidecar_answers_before_the_first_play(project):
    project.write("callback_plugins/slow.py", SLOW_TO_LOAD)
    project.tasks("- debug:")
    run = project.start(guard="callback")
    wait_for((project.dir / "loading").exists, "the callbacks' loading")
    sidecar = run.sidecar()
    wait_for(lambda: any(run_dir_of(sidecar).glob("plugin*")), "the sidecar's socket")

    sidecar.send_signal(signal.SIGUSR1)

    wait_for(lambda: "forkguard's sidecar" in stacks_of(project, sidecar.pid), "the sidecar's answer")
    project.write("go", "")
    assert run.wait().rc == 0


@pytest.mark.ansible("2.21")
def test_earlier_versions_workers_are_spared_the_signal(project):
    run, _ = start_and_wait_for_tasks(project)
    status = Path(f"/proc/{run.sidecar().pid}/status")
    run.sidecar().send_signal(signal.SIGUSR1)
    wait_for(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "the signal's delivery")
    assert project.forkguard("top", "--json", run.pid).rc == 0  # the sidecar has had a turn since
    open_gate(project)
    assert run.wait().rc == 0
