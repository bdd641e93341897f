"""A task that is cut short leaves nothing that it would have removed, and nothing in the way of the next."""

import os
import signal
import socket
from pathlib import Path

import psutil
import pytest

from harness import is_alive, wait_for
from test_connections import COUNT, DEVICE

SECRET = "canary-4711"
HOLDER = """
    import os, tempfile, time
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            decrypted = self._loader.get_real_file(os.path.abspath("secret"))
            self._connection.put_file(decrypted, self._make_tmp_path() + "source")
            with tempfile.NamedTemporaryFile(dir="."), tempfile.TemporaryDirectory(dir="."):
                os.rename(tempfile.mkstemp(dir=".", prefix="kept")[1], "kept-renamed")
                tempfile.mkstemp(dir=".", prefix="kept")
                with open("worker", "w") as worker:
                    worker.write(str(os.getpid()))
                time.sleep(600)
"""
WAIT = "- raw: echo up > up; until [ -e go ]; do sleep 0.1; done\n  vars: {ansible_connection: local}"


@pytest.mark.parametrize(("mode", "victim"), [("spawn", "worker"), ("auto", "controller")])
def test_decrypted_and_temporary_files_go_with_their_task(project, mode, victim):
    project.hosts("h1")
    project.write("action_plugins/hold.py", HOLDER)
    project.write("secret", SECRET)
    project.env["ANSIBLE_VAULT_PASSWORD_FILE"] = project.write("password", "x")
    assert project.run("ansible-vault", "encrypt", "secret").rc == 0
    project.tasks(f"- hold:\n  ignore_errors: true\n{WAIT}")

    def traces():
        copies = [file for top in ("home", "remote") for file in (project.dir / top).rglob("*") if file.is_file()]
        return [file for file in copies if SECRET.encode() in file.read_bytes()] + list(project.dir.glob("tmp*"))

    run = project.start(mode=mode)
    worker = int(project.wait_for_file("worker"))
    assert len(traces()) == 4
    sidecar = run.sidecar().pid
    os.kill(worker if victim == "worker" else run.pid, signal.SIGKILL)
    wait_for(lambda: (project.dir / "up").exists() or not is_alive(sidecar), "the task's end")

    assert traces() == [] and len(list(project.dir.glob("kept*"))) == 2
    project.write("go", "")
    run.wait()


@pytest.mark.ansible("2.21")
@pytest.mark.python("3.14")  # from 3.13, no tracker removes shared memory
@pytest.mark.ci
def test_an_ssh_with_a_password_ends_and_takes_the_password_with_it(project, mode):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        project.hosts(
            "h1", ansible_connection="ssh", ansible_host="127.0.0.1", ansible_port=port, ansible_password=SECRET
        )
        project.tasks("- raw: 'true'")
        run = project.start("--timeout", 600, mode=mode)
        silent.settimeout(30)
        with silent.accept()[0]:
            (client,) = [process for process in project.processes() if process.name() == "ssh"]
            password = Path("/dev/shm", client.environ()["_ANSIBLE_SSH_ASKPASS_SHM"])
            try:
                assert SECRET.encode() in password.read_bytes()
                assert project.forkguard("fail", "h1", run.pid).rc == 0
                assert '"may_still_be_running": true' in run.wait().stdout
                assert not is_alive(client.pid) and not password.exists()
            finally:
                password.unlink(missing_ok=True)


def test_rescue_does_not_wait_behind_a_busy_persistent_connection(project, mode):
    stuck = """
    def stick(self):
        self.count()
        open(os.environ["CASE_TMP"] + "/stuck", "w").write(str(os.getpid()))
        __import__("time").sleep(600)
"""
    project.hosts("h1", "h2", ansible_connection="device")
    project.write("connection_plugins/device.py", DEVICE.replace("default: 30", "default: 600") + stuck)
    project.write("library/count.py", COUNT)
    project.write("library/stick.py", COUNT.replace(".count()", ".stick()"))
    project.tasks("""
    - count: {expect: 1}
    - block:
        - stick:
          when: inventory_hostname == 'h1'
      rescue:
        - count: {expect: 1}
    - count: {expect: 2}
    """)
    run = project.start(mode=mode)
    busy = psutil.Process(int(project.wait_for_file("stuck")))
    assert project.forkguard("fail", "h1", run.pid).rc == 0
    assert run.wait(30).rc == 0 and run.recap["h1"]["rescued"] == 1
    assert f"persistent connection (pid {busy.pid})" in run.stdout and not is_alive(busy.pid)
