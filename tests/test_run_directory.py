"""The run's directory is removed, as by logind's RemoveIPC or a tmp cleaner."""

import contextlib
import os
import shutil
import signal
import socket
from pathlib import Path

import psutil
import pytest

from harness import is_alive, wait_for

NOBODY = 65534


def directory(run):
    return Path(run.sidecar().cmdline()[3])


def remains(first):
    return [path for parent in ("/dev/shm", "/tmp") for path in Path(parent).glob(first.name + "*")]


def test_tasks_in_flight_and_later_ones_go_on_and_can_still_be_ended(project, mode):
    project.tasks("""
    - raw: echo $$ > {{ inventory_hostname }}; until [ -e go ]; do sleep 0.1; done
      ignore_errors: true
    - ping:
    - fault: {mode: kill, delay: 0}
      ignore_errors: true
    - stat: {path: .}
    """)
    run = project.start(mode=mode)
    commands = {host: int(project.wait_for_file(host)) for host in ("h1", "h2", "h3")}
    first = directory(run)
    shutil.rmtree(first)

    wait_for(lambda: project.forkguard("fail", "h1", run.pid).rc == 0, "`fail` to find the run")
    worker = next(p for p in psutil.Process(commands["h3"]).parents() if p.name().startswith(("python", "ansible")))
    worker.kill()  # only its breadcrumbs, which were removed, lead to its command
    wait_for(lambda: not is_alive(commands["h1"]) and not is_alive(commands["h3"]), "the commands to be ended")
    project.write("go", "")

    assert run.wait().rc == 0
    assert {host: (counts["ok"], counts["ignored"]) for host, counts in run.recap.items()} == dict.fromkeys(
        commands, (4, 1)
    )
    assert not remains(first)


@pytest.mark.once
@pytest.mark.ci
def test_it_may_go_at_any_moment(project, mode):
    project.tasks("- ping:\n- stat: {path: .}\n- raw: sleep 1\n" * 2)
    run = project.start(mode=mode)
    first, losses = directory(run), 0

    def clean():
        nonlocal losses
        for folder in remains(first):
            losses += 1
            shutil.rmtree(folder if losses % 2 else folder / "nothing", ignore_errors=True)
            with contextlib.suppress(FileNotFoundError):
                (folder / "workers").unlink()
        return run.rc is not None

    # From the sidecar's first instant. A second directory, made before the first play, has a name of its own.
    clean()
    run.wait_for_output("PLAY ")
    first = Path(str(directory(run))[: len(str(first))])  # without a successor's suffix
    wait_for(clean, "the run's end", timeout=90, interval=0.3)
    assert run.rc == 0 and losses > 3 and "forkguard:" not in run.stdout


@pytest.mark.once
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's directory")
def test_another_user_cannot_take_its_place(project, mode):
    project.tasks("- raw: echo up > up; until [ -e go ]; do sleep 0.1; done\n  run_once: true\n- ping:")
    run = project.start(mode=mode)
    project.wait_for_file("up")
    first = directory(run)
    os.kill(run.pid, signal.SIGSTOP)
    wait_for(lambda: psutil.Process(run.pid).status() == psutil.STATUS_STOPPED, "the controller to stop")
    shutil.rmtree(first)
    theirs = [first, Path(f"{first}-0")]
    with contextlib.ExitStack() as stack:
        listeners = []
        for folder in theirs:
            folder.mkdir(0o700)
            stack.callback(shutil.rmtree, folder)
            os.chown(folder, NOBODY, NOBODY)
            listeners.append(stack.enter_context(socket.create_server(str(folder / "workers"), family=socket.AF_UNIX)))
        project.write("go", "")
        os.kill(run.pid, signal.SIGCONT)

        assert run.wait().rc == 0 and run.recap["h3"]["ok"] == 1
        assert [os.listdir(folder) for folder in theirs] == [["workers"]] * 2
        for listener in listeners:
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
