"""Other users cannot reach a run, and its secrets stay out of everything that forkguard writes."""

import os
import shutil
import stat

import pytest

from chaos.faults import run_dir_of
from chaos.gates import GATED, in_flight, open_gate, worker_of
from harness import BINARY

pytestmark = pytest.mark.thorough

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

# An HTTP/2 server speaks first, so an admitted caller reads something.
KNOCK = """
    use IO::Socket::UNIX;
    my $socket = IO::Socket::UNIX->new(Peer => $ARGV[0]) or print("refused"), exit;
    print sysread($socket, my $data, 1) ? "admitted" : "dropped";
"""


def test_another_user_reaches_nothing(project):
    assert os.geteuid() == 0, "this test needs root, to become another user"
    project.tasks(GATED)
    run = project.start(umask=0)
    in_flight(project)
    run_dir = run_dir_of(run.sidecar())
    sockets = [path for path in run_dir.iterdir() if path.is_socket()]
    (sidecars,) = [path for path in sockets if path.name.startswith("plugin")]

    def knock(path, **who):
        return project.run("perl", "-e", KNOCK, path, guard=None, **who).stdout

    assert len(sockets) >= 2 and {knock(path, **NOBODY) for path in sockets} == {"refused"}
    (record,) = (project.dir / "state").rglob("*.jsonl")
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    binary = shutil.copy(BINARY, project.dir)
    assert project.run(binary, "fail", "h1", guard=None, **NOBODY).rc != 0

    # The peer's user is checked too, should the directory ever be opened up.
    run_dir.chmod(0o755)
    sidecars.chmod(0o777)
    assert knock(sidecars, **NOBODY) == "dropped"
    assert knock(sidecars) == "admitted"

    open_gate(project)
    assert run.wait().rc == 0


SECRET_PLAY = """
- name: "uses {{ vaulted }}"
  shell: |
    : {{ vaulted }} {{ extra }} {{ ansible_become_password }} canary-literal
    echo $$ > $CASE_TMP/{{ inventory_hostname }}.pid
    exec sleep 100
  environment: {TOKEN: "{{ extra }}"}
  no_log: true
  ignore_errors: true
- fault: {mode: segv, victim: h1, secret: "{{ vaulted }}"}
  no_log: true
"""


def test_canaries_appear_in_nothing_of_ours(project, mode):
    project.write("password", "canary-password")
    project.write("secrets.yml", "vaulted: canary-vault\nansible_become_password: canary-become")
    assert project.run("ansible-vault", "encrypt", "--vault-password-file=password", "secrets.yml", guard=None).rc == 0
    project.tasks(SECRET_PLAY, vars_files=["secrets.yml"])
    run = project.start(
        "-vvvvv",
        "--vault-password-file=password",
        "-e",
        "extra=canary-extra",
        mode=mode,
        env={"FORKGUARD_NOTICE_AFTER": 1},
    )
    commands, sidecar = in_flight(project), run.sidecar()
    run_dir = run_dir_of(sidecar)
    run.wait_for_output("forkguard: waiting")

    seen = [project.forkguard(*words, run.pid).output for words in (["top", "--json"], ["diagnose", "--json"])]
    assert all("sleep" in text for text in seen)
    for process in [sidecar, *sidecar.children(), *(sidecar.children()[0].children() if mode == "spawn" else [])]:
        seen += [*process.cmdline(), *process.environ().values()]
    seen += [path.read_text(errors="replace") for path in run_dir.rglob("*") if path.is_file()]
    for command in commands.values():
        worker_of(command, run_dir).kill()
    assert run.wait().rc == 2

    seen += [line for line in run.output.splitlines() if "forkguard:" in line or "worker-died" in line]
    seen += [str(project.records()), project.forkguard("report").output]
    assert "SIGSEGV" in str(project.records())
    assert [text for text in seen if "canary-" in text] == []
