"""Signals to the controller, and faults in forkguard's own processes."""

import contextlib
import functools
import os
import pickle
import signal
import socket
import subprocess

import psutil
import pytest

from chaos.faults import run_dir_of
from chaos.gates import GATED, in_flight, open_gate, wait_until_gone, worker_of
from forkguard import wire
from harness import is_alive, plugins, wait_for

pytestmark = pytest.mark.thorough

DETACH = """
- shell: |
    nohup sleep 301 >/dev/null 2>&1 & echo $! > $CASE_TMP/nohup.pid
    setsid sleep 302 >/dev/null 2>&1 & echo $! > $CASE_TMP/session.pid
  run_once: true
"""
NO_SUCH_PID = 1 << 23  # above any kernel's limit
AFTER = "- {name: after, command: 'true'}\n"


@pytest.mark.parametrize(
    "name, whom, mode",
    [(name, whom, "spawn") for name in ("INT", "TERM", "HUP", "KILL") for whom in ("controller", "group")]
    + [("INT", "group", "watch"), ("TERM", "controller", "watch"), ("KILL", "controller", "watch")],
)
def test_a_signalled_run_leaves_only_what_was_detached(project, name, whom, mode):
    project.may_outlive(r"sleep 30[12]")
    project.tasks(DETACH + GATED)
    run = project.start(mode=mode, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    commands, sidecar = in_flight(project), run.sidecar()
    run_dir, ours = run_dir_of(sidecar), run.controller().children(recursive=True)

    (os.kill if whom == "controller" else os.killpg)(run.pid, signal.Signals[f"SIG{name}"])

    run.process.communicate(timeout=20)  # returns at end-of-file
    wait_until_gone(*ours, *commands.values())
    assert run.rc != 0 and not run_dir.exists()
    assert is_alive(int(project.wait_for_file("session.pid")))
    if name == "KILL" and whom == "controller":  # otherwise Ansible, or the signal itself, may reach its group
        assert is_alive(int(project.wait_for_file("nohup.pid")))
    assert "end" in project.records()[0][-1]


@pytest.mark.ansible(since="2.12")  # the first whose Python has audit hooks
@pytest.mark.parametrize("moment", ["subprocess.Popen", "socket.connect", "just after os.kill"])
def test_a_controller_that_dies_while_replacing_its_sidecar_is_cleared_away(project, moment):
    """SIGTERM to the group ends the template at once, and the controller only when its handler has run."""
    dying = f"""
    import os, signal, sys

    def die_at_the_moment(event, arguments, controller=os.getpid()):
        if os.getpid() == controller and event == "{moment.split()[-1]}" and os.path.exists("armed"):
            os.remove("armed")
            if event == "os.kill":
                os.kill(*arguments)
            os.kill(controller, signal.SIGKILL)

    sys.addaudithook(die_at_the_moment)
    """
    plugins.callback(project, dying)
    project.tasks(GATED)
    run = project.start(mode="spawn")
    commands, sidecar = in_flight(project), run.sidecar()
    run_dir = run_dir_of(sidecar)
    (project.dir / "armed").touch()

    sidecar.children()[0].terminate()

    assert run.wait().rc == -signal.SIGKILL
    wait_until_gone(*commands.values())
    wait_for(lambda: not project.processes(), "both sidecars to end")
    assert not run_dir.exists() and "controller-died" in run.stderr
    assert "end" in project.records()[0][-1]


def test_a_controlpersist_master_outlives_a_killed_controller(project, sshd):
    sshd.hosts("h1")
    project.tasks(GATED)
    run = project.start()
    in_flight(project, ["h1"])
    sidecar = run.sidecar()
    run.process.kill()
    wait_until_gone(sidecar)
    check = ["ssh", "-F", sshd.config, "-O", "check", "-S", project.dir / "cp-h1", "h1"]
    assert subprocess.run(check, timeout=20).returncode == 0
    open_gate(project)


def replaced(run, sidecar):
    """The sidecar that took over, once it serves the run."""
    wait_until_gone(sidecar)
    return run.sidecar()


@pytest.mark.parametrize("fault", ["KILL", "STOP"])
@pytest.mark.parametrize("victim, mode", [("template", "spawn"), ("sidecar", "spawn"), ("sidecar", "watch")])
def test_a_lost_part_is_replaced_and_tasks_in_flight_go_on(project, victim, mode, fault):
    project.tasks(GATED + AFTER)
    run = project.start(mode=mode)
    commands, sidecar = in_flight(project), run.sidecar()
    run_dir, ours = run_dir_of(sidecar), sidecar.children()

    (sidecar if victim == "sidecar" else ours[0]).send_signal(signal.Signals[f"SIG{fault}"])
    replaced(run, sidecar)
    wait_until_gone(*ours)
    worker_of(commands["h2"], run_dir).kill()  # the new sidecar has adopted it
    run.wait_for_output("worker-died")
    assert not is_alive(commands["h2"].pid)
    open_gate(project)

    assert run.wait().rc == 2
    assert {host: (counts["ok"], counts["failed"]) for host, counts in run.recap.items()} == {
        "h1": (2, 0), "h2": (0, 1), "h3": (2, 0),
    }  # fmt: skip
    assert all(project.wait_for_file(f"{host}.pid").count("\n") == 1 for host in commands)
    assert sum("restart" in line for line in project.records()[0]) == 1
    wait_for(lambda: not run_dir.exists(), "the run's directory to go")


@pytest.mark.slow
def test_losses_far_apart_never_add_up(project, mode):
    project.hosts("h1")
    project.tasks("".join(GATED.replace("/open", f"/open{step}").replace(".pid", f".{step}") for step in range(7)))
    run = project.start(mode=mode)
    for step in range(7):
        project.wait_for_file(f"h1.{step}")
        sidecar = run.sidecar()
        sidecar.kill()
        replaced(run, sidecar)
        (project.dir / f"open{step}").touch()
    assert run.wait().rc == 0


def test_a_process_that_dies_before_the_controller_answers_it_costs_nothing(project):
    """While the controller is stopped, each kind of caller says all, or part, of what it can say first, and goes."""
    project.tasks(GATED + AFTER)
    run = project.start()
    in_flight(project)
    listener = str(run_dir_of(run.sidecar()) / "workers")
    dumps = functools.partial(pickle.dumps, protocol=4)  # Ansible's Python may be an old one
    hellos = [
        wire.frame(wire.HELLO, dumps((role, NO_SUCH_PID, [], None)))
        for role in (wire.DESCRIPTORS, wire.WORKER, wire.WORKERS_CHILD, wire.TEMPLATE)
    ]
    asking = wire.frame(wire.COMMIT, b"") + wire.frame(wire.PULL, dumps((("node", 1), 0)))

    run.controller().suspend()
    wait_for(lambda: run.controller().status() == psutil.STATUS_STOPPED, "the controller to stop")
    for hello in hellos:
        for words in (b"", hello[:-1], hello, hello + asking):
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(listener)
                caller.sendall(words)
    run.controller().resume()
    open_gate(project)

    assert run.wait().rc == 0
    assert {counts["ok"] for counts in run.recap.values()} == {2}
    assert "forkguard" not in run.stderr


def test_a_stopped_template_does_not_outlive_its_sidecar(project):
    project.tasks(GATED)
    run = project.start()
    in_flight(project)
    (template,) = run.sidecar().children()
    template.suspend()
    run.sidecar().kill()
    wait_until_gone(template)
    open_gate(project)
    assert run.wait().rc == 0


def test_a_stopped_sidecar_does_not_outlive_a_killed_controller(project):
    project.tasks(GATED)
    run = project.start()
    commands, sidecar = in_flight(project), run.sidecar()
    run_dir = run_dir_of(sidecar)
    sidecar.suspend()
    run.process.kill()
    wait_until_gone(sidecar, *commands.values())
    assert not run_dir.exists()


def signal_all(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.mark.slow
def test_ctrl_z_uses_up_no_grace_or_deadline(project, mode):
    project.tasks(GATED + AFTER)
    run = project.start(mode=mode, env={"FORKGUARD_DEADLINE": 10})
    in_flight(project)
    sidecar = run.sidecar()
    everyone = [run.controller(), *run.controller().children(recursive=True)]
    everyone.remove(sidecar)
    signal_all(everyone, signal.SIGSTOP)
    with pytest.raises(psutil.TimeoutExpired):
        sidecar.wait(12)  # longer than every limit
    open_gate(project)
    signal_all(everyone, signal.SIGCONT)
    assert run.wait().rc == 0 and "forkguard" not in run.output


RESCUED = """
- block:
  - shell: |
      cd $CASE_TMP
      nohup sleep 301 >/dev/null 2>&1 & echo $! > nohup.pid
      setsid sleep 302 >/dev/null 2>&1 & echo $! > session.pid
      trap '' TERM
      sleep 303 & echo $! > child.pid
      until [ "$(cat /proc/$(cat nohup.pid)/comm /proc/$(cat session.pid)/comm | uniq)" = sleep ]; do :; done
      echo $$ > h1.pid; wait
  rescue:
  - shell: cd $CASE_TMP; for name in h1 child nohup session; do grep -qs '^State:.[^Z]' /proc/$(cat $name.pid)/status && echo $name; done; true
    register: living
  - debug: {msg: "living: {{ living.stdout_lines | join(' ') }}; unsure: {{ ansible_failed_result.forkguard.may_still_be_running | default(false) }}"}
"""  # noqa: E501


@pytest.mark.parametrize("polling", [None, "1"], ids=["events", "polling"])
def test_a_dead_workers_command_is_ended_before_rescue(project, mode, polling):
    project.may_outlive(r"sleep 30[12]")
    project.hosts("h1")
    project.tasks(RESCUED)
    run = project.start(mode=mode, env={"FORKGUARD_POLL_EXITS": polling})
    worker_of(in_flight(project, ["h1"])["h1"], run_dir_of(run.sidecar())).kill()
    assert run.wait().rc == 0
    assert "living: nohup session; unsure: False" in run.stdout


def test_a_remote_command_may_still_be_running(project, sshd):
    sshd.hosts("h1")
    project.tasks(GATED)
    run = project.start()
    in_flight(project, ["h1"])
    (ssh,) = [process for process in run.controller().children(recursive=True) if process.name() == "ssh"]
    ssh.parent().kill()
    assert run.wait().rc == 2 and '"may_still_be_running": true' in run.stdout
    assert not is_alive(ssh.pid)
    open_gate(project)


@pytest.mark.ci
def test_notices_go_to_stderr_and_a_closed_one_costs_nothing(project):
    project.tasks(GATED)
    run = project.start(env={"FORKGUARD_NOTICE_AFTER": 1})
    run.wait_for_output(r'forkguard: waiting: h\d.* into "gated"')
    assert "forkguard" not in run.stdout

    deaf = project.start(env={"FORKGUARD_NOTICE_AFTER": 1}, stderr=subprocess.PIPE)
    sidecar = deaf.sidecar()
    deaf.process.stderr.close()
    wait_for(lambda: sum(any("incident" in line for line in record) for record in project.records()) == 2, "its notice")
    assert is_alive(sidecar.pid), f"replaced by {deaf.sidecar().cmdline()}"
    open_gate(project)
    assert run.wait().rc == deaf.wait().rc == 0
