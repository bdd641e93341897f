"""What the log says of a task that hangs on its target, what the target is sent, and what an operator can do."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import wait_for
from harness.machine import Machine
from harness.processes import kill

CASES = Path(__file__).parent / "targets"
LIBRARY = (CASES / "lib.sh").read_text()
SOON = {"FORKGUARD_NOTICE_AFTER": 2}
once, slow = pytest.mark.once, pytest.mark.slow


@pytest.fixture
def machine(project):
    machine = Machine(project)
    machine.hosts("h1")
    yield machine
    machine.close()


def start_each(project, machine, commands, module="shell", env=SOON, **variables):
    """Start a run in which each host has its own command. A key may have the host's variables after its name."""
    machine.hosts(*commands, **variables)
    by_host = {line.split()[0]: command for line, command in commands.items()}
    project.tasks(f"- {module}: '{{{{ commands[inventory_hostname] }}}}'", vars={"commands": by_host})
    return project.start("--forks", len(commands), env=env)


def await_notice(run, kind, host, pattern):
    return run.wait_for_output(rf"forkguard: {kind}: (\w+, )*{host}[:,].*{pattern}.*")


def cases(folder, *marks):
    return [pytest.param(path, id=path.name, marks=marks) for path in sorted((CASES / folder).iterdir())]


@pytest.mark.parametrize("case", cases("field", once) + cases("reports", slow))
def test_the_log_explains(project, machine, case):
    shutil.copytree(case, project.dir, dirs_exist_ok=True)
    if (case / "setup.sh").exists():
        machine.run(LIBRARY + (case / "setup.sh").read_text())
    run = project.start(env=SOON)
    run.wait_for_output(f"forkguard: {json.loads((case / 'expect.json').read_text())['says']}.* forkguard fail h1 ")
    assert run.rc is None and "fatal" not in run.output


@pytest.mark.parametrize(
    "tools, become",
    [("dash", False), pytest.param("busybox", True, marks=once)]
    + [pytest.param(*rest, marks=[slow, once]) for rest in [("dash", True), ("busybox", False)]],
)
def test_causes_are_told_apart_and_no_secret_shows(project, machine, tools, become):
    machine.run(f"{LIBRARY}\nhold_lock keeper /mnt/lock; chmod 666 /mnt/lock; dead_mount /mnt/share")
    if tools == "busybox":
        machine.use_busybox()
    python = "python3 -c 'import fcntl, socket; {}' CANARY-argument".format
    commands = {
        "asleep": "echo CANARY-output; sleep 600",
        "asking": "echo CANARY-terminal >/dev/tty; read answer </dev/tty",
        "dialog": "TERM=xterm whiptail --inputbox CANARY-question 9 40 CANARY-default </dev/tty >/dev/tty",
        "locked": python('fcntl.lockf(open("/mnt/lock", "w"), fcntl.LOCK_EX)'),
        "mounted": "df /mnt/share/CANARY-path",
        "calling": python('s = socket.create_connection(("127.0.0.1", 22)); s.recv(99); s.recv(99)'),
        "serving": python('socket.create_server(("127.0.0.1", 8080)).accept()'),
    }
    commands = {host: f"export TOKEN=CANARY-variable; {command}" for host, command in commands.items()}
    run = start_each(project, machine, commands, ansible_become=become, ansible_pipelining=False)

    await_notice(run, "waiting", "asleep", r"\(pid \d+\), under the module \w+, sleeps")
    await_notice(run, "prompt", "asking", "waiting for an answer on its terminal")
    await_notice(run, "prompt", "dialog", r"whiptail \(pid \d+\).* waiting for an answer")
    await_notice(run, "lock-wait", "locked", r"waits for a lock on /mnt/lock held by keeper \(pid \d+\)")
    await_notice(run, "uninterruptible-io", "mounted", r"df \(pid \d+\).* the mount /mnt/share \(fuse\)")
    await_notice(run, "waiting", "calling", "waits on a connection to 127.0.0.1:22")
    await_notice(run, "waiting", "serving", "listens on 127.0.0.1:8080")

    top, diagnosis = (project.forkguard(*words, "--json", run.pid) for words in [["top"], ["diagnose", "--remote"]])
    assert {task["host"]: task["kind"] for task in top.json()["tasks"]}["locked"] == "lock-wait"
    assert {finding.get("host"): finding["kind"] for finding in diagnosis.json()["findings"]}["dialog"] == "prompt"
    assert project.forkguard("fail", "*", run.pid).rc == 0
    assert run.wait().rc == 2
    assert re.search(r"fatal: \[locked\].*operator: .*lock-wait.*/mnt/lock", run.stdout)
    assert "CANARY" not in run.output + top.output + diagnosis.output + json.dumps(project.records())


APT_WAITS = "apt-get -o DPkg::Lock::Timeout=600 install -y /mnt/app.deb"
APT_IS_BUSY = f"{LIBRARY}\necho '#!/bin/sh' | package app; hold_lock unattended-upgr /var/lib/dpkg/lock-frontend"


@once
def test_apt_get_polls_its_lock_with_or_without_the_rights_to_see(project, machine):
    machine.run(APT_IS_BUSY)
    run = start_each(project, machine, {"root ansible_become=true": APT_WAITS, "login": f"sudo {APT_WAITS}"})
    for host in ("root", "login"):
        await_notice(run, "lock-wait", host, r"apt-get .* /var/lib/dpkg/lock-frontend held by unattended-upgr \(pid")


@slow
@pytest.mark.ansible(since="2.12")
def test_the_apt_module_polls_its_lock(project, machine):
    machine.run(APT_IS_BUSY)
    project.tasks("- apt: {autoremove: true, lock_timeout: 600}", become=True)
    run = project.start(env={**SOON, "ANSIBLE_PIPELINING": "true"})
    await_notice(run, "lock-wait", "h1", "module apt.* /var/lib/dpkg/lock-frontend held by unattended-upgr")


@once
def test_a_local_command_gets_the_same_rules(project):
    project.hosts("h1")
    project.start("flock", "site.lock", "sleep", 600, guard=None)
    project.tasks(f"- shell: sleep 0.5; until flock -n {project.dir}/site.lock true; do sleep 1; done")
    await_notice(project.start(env=SOON), "lock-wait", "h1", r"polling a lock on \S+/site.lock held by flock")


NO_TERMINAL = {"ANSIBLE_SSH_USETTY": "false", "FORKGUARD_LEAK_GRACE": 2, "FORKGUARD_NOTICE_AFTER": 0}


@pytest.mark.parametrize("become", [False, pytest.param(True, marks=[slow, once])])
@pytest.mark.ci
def test_only_an_idle_daemon_that_holds_the_output_fails_its_task(project, machine, become):
    wait = "until [ -e /mnt/go ]; do {}; done".format
    commands = {
        "daemon": "sleep 601 & echo started",
        "captured": "sleep 0; pid=$(sleep 602 & echo $!)",
        "quiet": "sleep 0; " + wait("sleep 1"),
        "streaming": f"sleep 0; ({wait('echo tick; sleep 0.5')}) &",
        "computing": f"sleep 0; ({wait(':')}) &",
    }
    run = start_each(project, machine, commands, "raw", NO_TERMINAL, ansible_become=become)
    for host in ("daemon", "captured"):
        run.wait_for_output(rf"fatal: \[{host}\].*leaked-pipe: on the target.* sleep \(pid", 60)
    looks = machine.sessions()
    wait_for(lambda: machine.sessions() >= looks + 3 or run.rc is not None, "another look at each", 60)
    machine.run("touch /mnt/go")
    assert {host for host, counts in run.wait().recap.items() if counts["failed"]} == {"daemon", "captured"}
    assert {"601", "602"} <= set(machine.run("ps -C sleep -o args=").split())


@once
def test_a_hidden_process_table_fails_nothing(project, machine):
    machine.run("mount -o remount,hidepid=2 /proc")
    commands = {"hidden": "sleep 600 & exec sudo sleep 600"}
    run = start_each(project, machine, commands, "raw", {**NO_TERMINAL, **SOON, "FORKGUARD_LEAK_GRACE": 1})
    await_notice(run, "waiting", "hidden", "hidden from the login user")
    wait_for(lambda: machine.sessions() >= 4 or run.rc is not None, "three looks", 60)
    assert run.rc is None


def test_some_hosts_are_sent_nothing(project, machine):
    machine.run("""
        printf '#!/bin/sh\\necho >>/mnt/sent; exec sleep 600\\n' >/usr/local/bin/device
        chmod +x /usr/local/bin/device; install -m 666 /dev/null /mnt/sent
        usermod --shell /usr/local/bin/device deploy
    """)
    commands = {
        "switch": "show running-config | include ntp",
        "router ansible_network_os=ios": "sleep 600",
        "windows ansible_shell_type=cmd": "sleep 600",
        "powershell ansible_shell_type=powershell": "sleep 600",
        f"masterless ansible_ssh_common_args='-F {machine.config} -S none'": "sleep 600",
        "spared forkguard_look_at_target=false": "sleep 600",
    }
    run = start_each(project, machine, commands, "raw")
    wait_for(lambda: machine.sessions() >= len(commands), "every command")
    for line in commands:
        await_notice(run, "waiting", line.split()[0], "")
    assert project.forkguard("fail", "--kill", "*", run.pid).stdout.count("was not ended") == len(commands)
    assert run.wait().stdout.count("the target was not seen") >= len(commands)
    assert machine.sessions() == len(machine.run("cat /mnt/sent").splitlines()) == len(commands)


@once
def test_a_run_with_no_slow_task_sends_only_what_ansible_does(project, machine):
    project.tasks("- raw: sleep 2\n- raw: sleep 1")
    assert project.run().rc == 0 and machine.sessions() == 2


@once
def test_a_target_that_answers_with_noise_is_refused(project, machine):
    machine.run("""
        printf '#!/bin/sh\\ncase $2 in *@probe*) printf "@probe 1 x\\\\n\\\\033[2JNOISE\\\\n"; exec yes;; esac; exec sh "$@"\\n' >/mnt/shell
        chmod +x /mnt/shell; usermod --shell /mnt/shell deploy
    """)  # noqa: E501
    run = start_each(project, machine, {"h1": "sleep 600"}, "raw")
    await_notice(run, "waiting", "h1", "garbled, and was refused")
    assert "NOISE" not in run.output
    wait_for(lambda: not machine.processes("yes"), "the session's end")


RESCUED = """
    - block:
        - raw: sleep 600
      rescue:
        - {raw: echo again, vars: {forkguard_deadline: 0}}
"""


@pytest.mark.ci
def test_a_frozen_master_is_named_and_rescue_gets_a_new_one(project, sshd):
    sshd.hosts("h1")
    socket = project.dir / "cp-h1"
    ssh = ["ssh", "-F", sshd.config, "-S", socket, "h1"]
    subprocess.run([*ssh, "-fNM"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, env=project.env)
    check = subprocess.run([*ssh, "-O", "check"], capture_output=True, text=True, check=True)
    master = psutil.Process(int(re.search(r"pid=(\d+)", check.stderr)[1]))
    try:
        master.send_signal(signal.SIGSTOP)
        project.tasks(RESCUED, vars={"forkguard_deadline": 12})
        run = project.run(env=SOON)
    finally:
        master.kill()
    await_notice(run, "master-frozen", "h1", rf"{socket}.*\(pid {master.pid}\) for 127.0.0.1:{sshd.port} is stopped")
    assert run.rc == 0 and run.recap["h1"]["rescued"] == 1


@once
@pytest.mark.ci
def test_after_a_silent_peer_rescue_connects_anew_and_a_healthy_master_is_kept(project, sshd):
    sshd.hosts("silent", "healthy")
    project.tasks(RESCUED.replace("sleep 600", "sleep 0; echo $PPID >$CASE_TMP/{{ inventory_hostname }}; sleep 600"))
    project.may_outlive("sleep 600")
    run = project.start()
    project.wait_for_file("healthy")
    psutil.Process(int(project.wait_for_file("silent"))).send_signal(signal.SIGSTOP)
    assert project.forkguard("fail", "silent", "healthy", run.pid).rc == 0
    assert run.wait().rc == 0
    assert f"the peer 127.0.0.1:{sshd.port} does not answer" in run.stdout
    assert (project.dir / "ssh/log").read_text().count("Accepted") == 3


@once
def test_hosts_share_a_notice_whose_command_can_be_pasted(project, machine):
    machine.hosts("web1", "web2", '"it\'s $HOME" ansible_host=odd')
    project.tasks("- raw: sleep 600")
    run = project.start(env=SOON)
    command = run.wait_for_output(r"To stop waiting: (forkguard fail (?=.*web1)(?=.*web2)(?=.*HOME).*)\n")[1]
    assert len(shlex.split(command)) == 6
    assert project.forkguard("fail", "web*", "db*", run.pid).rc != 0 and "fatal" not in run.stdout
    assert project.run("sh", "-c", command, guard=None).stdout.count("Failed the task") == 3
    assert run.wait().rc == 2


@once
@pytest.mark.ci
def test_kill_ends_only_that_hosts_command_and_only_when_asked(project, machine):
    machine.run("for name in doomed spared left; do cp /usr/bin/sleep /usr/local/bin/$name; done")
    commands = {name: f"trap '' HUP TERM; {name} 600; true" for name in ("doomed", "spared", "left")}
    # All three share one connection.
    run = start_each(project, machine, commands, env={}, ansible_become=True, ansible_host="same")
    wait_for(lambda: all(machine.processes(name) for name in commands), "the commands", 60)
    assert "may still be running" in project.forkguard("fail", "left", run.pid).stdout
    assert project.forkguard("fail", "--kill", "doomed", run.pid).stdout == "Failed the task [shell] on doomed.\n"
    assert [name for name in commands if machine.processes(name)] == ["spared", "left"]
    run.wait_for_output(r"fatal: \[doomed\].*ended on the target")
    assert run.rc is None


@pytest.mark.ci
def test_an_async_job_is_followed_to_its_cause_or_its_loss(project, machine):
    machine.run("cp /usr/bin/flock /usr/local/bin/victim")
    machine.hosts("locked", "lost")
    commands = {"locked": "flock lock flock lock true", "lost": "victim other sleep 600"}
    project.tasks("- {command: '{{ commands[inventory_hostname] }}', async: 600, poll: 1}", vars={"commands": commands})
    run = project.start(env=SOON)
    (victim,) = wait_for(lambda: machine.processes("victim"), "the job", 60)
    kill([*(parent for parent in victim.parents()[::-1] if parent.name() == "python3"), victim])
    await_notice(run, "lock-wait", "locked", "in the async job, flock .* waits for a lock")
    await_notice(run, "async-job-gone", "lost", "on the target.* no process left")
