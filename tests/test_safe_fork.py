"""A fork in `auto` mode frees only what it could not have freed itself. tests/cases/hangs has the hangs."""

import pytest

from harness import plugins

pytestmark = pytest.mark.thorough


def test_a_new_reentrant_lock_held_by_an_old_thread(project):
    source = """
        import queue, threading

        work, held, client = queue.Queue(), threading.Event(), {}

        def serve():
            while True:
                lock = work.get()
                lock.acquire()
                held.set()

        threading.Thread(target=serve, daemon=True).start()

        def renew():
            held.clear()
            client["lock"] = threading.RLock()
            work.put(client["lock"])
            held.wait()
    """
    plugins.library(project, "shared", source)
    plugins.callback(project, "import shared", body="shared.renew()")
    plugins.action(project, "take", "with shared.client['lock']: return {}", "import shared")
    project.tasks("- take:")
    assert project.run().rc == 0


def test_with_no_other_thread_a_held_lock_stays_held(project):
    plugins.library(project, "shared", "import threading; once = threading.Lock(); once.acquire()")
    plugins.action(project, "peek", "return {'failed': not shared.once.locked()}", "import shared")
    project.tasks("- peek:")
    assert project.run().rc == 0


@pytest.mark.parametrize("text", ["", "written"])
def test_an_inherited_flock_can_still_be_used_through_its_descriptor(project, text):
    source = f"import fcntl; log = open('log', 'w', buffering=1); log.write('{text}'); log.flush(); fcntl.flock(log, 2)"
    plugins.library(project, "shared", source)
    body = "fcntl.flock(shared.log, fcntl.LOCK_EX); shared.log.write('+'); shared.log.flush(); return {}"
    plugins.action(project, "append", body, "import fcntl, shared")
    project.tasks("- append:")
    assert project.run("--forks", 1).rc == 0
    assert (project.dir / "log").read_text() == text + "+++"


def test_a_command_gets_the_flock_that_its_worker_inherited(project):
    project.hosts("h1")
    body = """
        lock = open("lock", "a")
        fcntl.flock(lock, fcntl.LOCK_EX)
        threading.Timer(0.5, lock.close).start()
    """
    plugins.callback(project, "import fcntl, threading", body=body)
    plugins.action(project, "take", "return {'failed': os.system('flock lock true')}", "import os")
    project.tasks("- take:")
    assert project.run().rc == 0
