"""Runs under limits, in odd surroundings, side by side and inside each other."""

import os
import shlex

import pytest

from chaos.gates import GATED, in_flight, open_gate
from harness import BINARY, wait_for

pytestmark = pytest.mark.once

GUARDED = (BINARY, "run", "--", "ansible-playbook", "play.yml")
LIGHT = "- set_fact: {a: 1}\n- assert: {that: a == 1}\n"

# Holds its worker, with no child, until `open` exists.
HOLD = """
    import os, time
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            open("%s/held/%s" % (os.environ["CASE_TMP"], task_vars["inventory_hostname"]), "w").close()
            while not os.path.exists(os.environ["CASE_TMP"] + "/open"):
                time.sleep(0.5)
            return {}
"""


def assert_all_ok(run, hosts, ok):
    assert run.rc == 0 and [counts["ok"] for counts in run.recap.values()] == [ok] * hosts


def assert_spawned(project):
    wait_for(project.recorded_tasks, "the record")
    assert not any(task["watched"] for task in project.recorded_tasks())


def as_stranger(project):
    """The start of a command that runs as a user who owns no other process, and can read the installation."""
    assert os.geteuid() == 0, "this test needs root, to become another user"
    user = 2_000_000 + os.getpid()
    for path in (project.dir, project.dir / "home"):
        os.chown(path, user, user)
    reader = "+dac_read_search"
    return (
        "setpriv",
        f"--reuid={user}",
        f"--regid={user}",
        "--clear-groups",
        f"--inh-caps={reader}",
        f"--ambient-caps={reader}",
    )


@pytest.mark.slow
def test_300_forks_with_1024_descriptors(project, mode):
    project.hosts("h[1:300]")
    project.write("action_plugins/hold.py", HOLD)
    (project.dir / "held").mkdir()
    project.tasks("- hold:")
    run = project.start("prlimit", "--nofile=1024", *GUARDED, "--forks", 300, guard=None, mode=mode)
    wait_for(
        lambda: len(os.listdir(project.dir / "held")) == 300 or "spawn-failed" in run.stderr, "a full pool", timeout=120
    )
    open_gate(project)
    assert_all_ok(run.wait(120), hosts=300, ok=1)
    assert mode == "watch" or "spawn-failed" not in run.stderr
    assert len(project.recorded_tasks()) == 300


@pytest.mark.parametrize("task", ["command: sleep 0.5", "fault: {peers: 0.5}"], ids=lambda t: t.split(":")[0])
@pytest.mark.slow
def test_a_process_limit_costs_speed_only(project, mode, task):
    project.hosts("h[1:40]")
    project.tasks(f"- {task}")
    run = project.run(
        *as_stranger(project), "prlimit", "--nproc=40", *GUARDED, "--forks", 40, guard=None, mode=mode, timeout=120
    )
    assert_all_ok(run, hosts=40, ok=1)
    assert run.stderr.count("spawn-failed") == 1
    assert not any("restart" in line for line in project.records()[0])


@pytest.mark.parametrize(
    "setup",
    [
        pytest.param("mount -t tmpfs -o noexec none tmp", id="noexec"),
        pytest.param("mount -t tmpfs -o size=4k none tmp; head -c 4096 /dev/zero > tmp/full", id="full"),
        pytest.param("TMPDIR=/nonexistent", id="missing"),
        pytest.param("mount -t tmpfs none /dev/shm -o size=64k", id="small-shm"),
    ],
)
def test_odd_temporary_directories(project, setup):
    assert_runs_after(project, setup)


@pytest.mark.ansible(until="2.20")  # stock 2.21 cannot start there: its own socket's name gets too long
def test_a_very_long_temporary_directory(project):
    assert_runs_after(project, f"TMPDIR=$TMPDIR/{'long' * 40}/{'é' * 100}")


def assert_runs_after(project, setup):
    project.tasks(LIGHT)
    script = f"""set -e; mkdir tmp; export TMPDIR=$PWD/tmp; {setup}
        case $TMPDIR in $PWD/*) mkdir -p "$TMPDIR";; esac
        exec {shlex.join(map(str, GUARDED))}"""
    run = project.run("unshare", "--mount", "sh", "-c", script, guard=None)
    assert_all_ok(run, hosts=3, ok=2)
    assert_spawned(project)


def test_no_home(project):
    project.tasks(LIGHT)
    env = {"HOME": None, "XDG_STATE_HOME": None, "ANSIBLE_HOME": project.dir / "home"}
    run = project.run(*as_stranger(project), *GUARDED, guard=None, env=env)
    assert_all_ok(run, hosts=3, ok=2)
    assert run.stderr.count("forkguard:") == 1 and "record is not being kept" in run.stderr


@pytest.mark.parametrize("init", ['"$@"; exit $?', 'exec "$@"'], ids=["its-child", "itself"])
@pytest.mark.slow
def test_as_pid_1_of_a_namespace(project, mode, init):
    project.tasks("- command: 'true'\n- fault: {mode: kill}")
    namespace = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    run = project.run(*namespace, "sh", "-c", init, "sh", *GUARDED, guard=None, mode=mode)
    assert run.rc == 2 and "killed by SIGKILL" in run.stdout
    assert [counts["failed"] for counts in run.recap.values()] == [0, 1, 0]
    assert "end" in project.records()[0][-1]


def test_in_a_namespace_that_kept_the_outer_proc(project, mode):
    project.tasks("- command: sleep 1\n- fault: {mode: kill}")
    namespace = ("unshare", "--pid", "--fork", "--kill-child")
    run = project.run(*namespace, "sh", "-c", '"$@"; exit $?', "sh", *GUARDED, guard=None, mode=mode)
    assert run.rc == 2 and "killed by SIGKILL" in run.stdout and run.stderr.count("--mount-proc") == 1
    assert [counts["ok"] for counts in run.recap.values()] == [2, 1, 2]


@pytest.mark.slow
def test_twenty_runs_at_once(project):
    project.hosts("h1")
    project.tasks(
        GATED.replace("inventory_hostname", "number").replace("0.1", "1") + "- debug: {msg: 'I am {{ number }}.'}"
    )
    runs = [project.start("-e", f"number={number}") for number in range(20)]
    wait_for(lambda: len(list(project.dir.glob("*.pid"))) == 20, "every run to be in flight", timeout=150)
    in_flight(project, range(20))
    open_gate(project)
    for number, run in enumerate(runs):
        assert run.wait().rc == 0 and f"I am {number}." in run.stdout and "forkguard" not in run.stderr
    assert len(project.records()) == 20


@pytest.mark.parametrize("guard, inner", [("callback", ""), ("run", "forkguard run --")])
@pytest.mark.slow
def test_a_playbook_that_runs_a_playbook(project, guard, inner):
    project.write("inner.yml", project.tasks("- fault: {mode: kill}").read_text())
    project.tasks(f"""
    - command: {inner} ansible-playbook inner.yml
      run_once: true
      register: inner
      failed_when: inner.rc != 2 or 'worker-died' not in inner.stdout
    """)
    assert project.run(guard=guard).rc == 0
    assert len(project.records()) == 2
