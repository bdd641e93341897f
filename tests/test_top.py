"""`top` and `fail` on live runs. Other tests' runs may be alive, so each names its own."""

import re
import subprocess

import pytest

from harness import BINARY, is_alive, wait_for

STUCK = """
    - block:
        - name: migrate the database
          command: sleep {{ 0 if inventory_hostname == 'h1' else 300 }}
      rescue:
        - debug: {msg: "rescued from {{ ansible_failed_result.forkguard.kind }}"}
    - debug: {msg: went on}
"""


def eventually(project, command, fits):
    """A look that takes too long is answered in part, as it is on a busy machine."""
    return wait_for(lambda: fits(run := project.forkguard(*command)) and run, project.transcript, 60)


def start_stuck(project, **options):
    """A run in which h2 and h3 wait for `sleep`, and its pid."""
    project.tasks(STUCK)
    run = project.start(**options)
    pid = run.controller().pid

    def both_sleep():
        status = project.forkguard("top", pid, "--json")
        return status.rc == 0 and ["sleep" in task["waits_on"] for task in status.json()["tasks"]] == [True, True]

    wait_for(both_sleep, "both hosts to sleep")
    return run, pid


def test_fail_costs_one_host_one_task(project, mode):
    run, pid = start_stuck(project, mode=mode)
    status = project.forkguard("top", pid, "--json").json()
    table = eventually(project, ["top", pid], lambda top: "/proc is slow" not in top.stdout).stdout

    assert (status["controller_pid"], status["hosts"], status["outcomes"]) == (pid, 3, {"changed": 1})
    assert status["tasks"][0]["elapsed"] >= status["tasks"][1]["elapsed"]
    assert all(task["memory_bytes"] > 1 << 20 and is_alive(task["pid"]) for task in status["tasks"])
    assert re.search(r"^h2 +migrate the database +\d+ .*MiB +.*sleep", table, re.M) and "\x1b" not in table

    idle = project.forkguard("fail", "h1", pid)
    assert idle.rc == 2 and "h1 has no task in flight" in idle.stderr
    assert project.forkguard("fail", "h2", pid).stdout == "Failed the task [migrate the database] on h2.\n"
    assert [task["host"] for task in project.forkguard("top", pid, "--json").json()["tasks"]] == ["h3"]
    project.forkguard("fail", "h3", pid)

    assert run.wait().rc == 0
    assert {host: counts["rescued"] for host, counts in run.recap.items()} == {"h1": 0, "h2": 1, "h3": 1}
    assert run.stdout.count("went on") == 3


@pytest.mark.once
@pytest.mark.ci
def test_several_runs_are_listed_and_none_is_touched(project):
    pids = [start_stuck(project)[1] for _ in range(2)]
    unanswered = rf"^ *({pids[0]}|{pids[1]}) .*no answer"
    for command in (["top"], ["fail", "h2"], ["fail", "h2", "1"]):
        refused = eventually(project, command, lambda run: not re.search(unanswered, run.stderr, re.M))
        assert refused.rc == 2 and "PID" in refused.stderr
        assert all(re.search(rf"^ *{pid} .*play.yml +migrate the database", refused.stderr, re.M) for pid in pids)
    assert all(len(project.forkguard("top", pid, "--json").json()["tasks"]) == 2 for pid in pids)
    assert "h2\tmigrate the database" in project.forkguard("__complete", "fail", "").stdout


@pytest.mark.once
def test_the_only_run_needs_no_pid(project):
    project.tasks(STUCK)
    script = """
        forkguard top
        forkguard run -- ansible-playbook play.yml --limit h2 &
        until forkguard top 2>&1 | grep sleep; do sleep 0.1; done
        forkguard fail h2 && wait $!
    """
    run = project.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, guard=None)
    assert "you have no guarded run alive" in run.stderr
    assert run.rc == 0 and run.recap["h2"]["rescued"] == 1


class Tmux:
    def __init__(self, project, command, env):
        self._client = ["tmux", "-u", "-f", "/dev/null", "-S", project.dir / "tmux"]
        self._env = {**project.env, **env}
        self("new-session", "-d", "-x", "120", "-y", "24", f"{command}; echo status $?; exec cat")

    def __call__(self, *arguments):
        return subprocess.check_output([*self._client, *arguments], env=self._env, text=True, timeout=30)

    def expect(self, pattern):
        return wait_for(
            lambda: re.search(pattern, self("capture-pane", "-p"), re.M),
            lambda: f"{pattern!r} on:\n{self('capture-pane', '-p')}",
        )


@pytest.mark.once
@pytest.mark.parametrize("no_color", ["", "1"])
def test_top_in_a_terminal(project, no_color):
    run, pid = start_stuck(project)
    tmux = Tmux(project, f"{BINARY} top {pid}", {"NO_COLOR": no_color})
    first, second = tmux.expect(r"^> (h\d) +migrate the database .*sleep.*\n  (h\d)").groups()

    tmux("send-keys", "Down", "s")
    tmux.expect(rf"Python stacks of {second} (.*\n)+.*\.py")
    tmux("send-keys", "q", "f")
    tmux.expect(rf"Fail on {second} the task \[migrate the database\]\? y/n")
    assert ("[31m" in tmux("capture-pane", "-pe")) == (not no_color)
    tmux("send-keys", "y")
    tmux.expect(r"1 failed\), 1 in flight")
    tmux("resize-window", "-x", "60", "-y", "12")
    tmux.expect(rf"^> {first} .*…")
    tmux("send-keys", "f", "y")

    tmux.expect(r"The run has ended(.*\n)+status 0")
    tmux("kill-server")
    assert run.wait().rc == 0 and run.recap[first]["rescued"] == run.recap[second]["rescued"] == 1
