"""`forkguard diagnose` on runs that never had forkguard. tests/cases checks the kind that it finds for each case."""

import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from harness import BINARY, ROOT, wait_for
from test_tight_places import as_stranger

CASES = ROOT / "tests/cases"
once = pytest.mark.once


@pytest.fixture
def py_spy(project):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", project.dir / "spy", "py-spy==0.4.4"], check=True
    )
    project.env["PATH"] += f":{project.dir}/spy/bin"


def start_case(project, name):
    shutil.copytree(CASES / name, project.dir, dirs_exist_ok=True)
    return project.start(guard=None)


def await_finding(project, run, kind, *options, before=(), **fields):
    """The first finding of that kind whose fields match these patterns."""
    last = None

    def look():
        nonlocal last
        assert run.rc is None, run
        last = project.run(*before, BINARY, "diagnose", "--json", *options, run.pid, guard=None)
        for finding in last.json()["findings"] if last.rc != 2 else []:
            if finding["kind"] == kind and all(re.search(fields[key], str(finding.get(key))) for key in fields):
                assert last.rc == 1 or kind == "waiting"
                return finding
        return None

    return wait_for(look, lambda: f"{kind} from:\n{last!r}", 90, interval=0.3)


def wakings(processes):
    return [process.num_ctx_switches() for process in processes]


@once
def test_a_leaked_lock_in_every_form_and_nothing_is_touched(project):
    run = start_case(project, "hangs/flock-inherited")
    finding = await_finding(project, run, "leaked-lock")
    worker = psutil.Process(finding["pid"])
    assert finding["certainty"] == "proven" and worker.ppid() == run.pid
    before = wakings([worker])

    text = project.forkguard("diagnose", worker.pid, env={"PATH": project.dir})
    assert text.rc == 1 and f"Ansible run {run.pid}, 1 worker." in text.stdout
    assert re.search(r"└─ waits for a lock on \S+/journal-victim held by worker", text.stdout)
    assert f"kill -KILL {worker.pid}" in text.stdout and "Install py-spy" in text.stdout
    assert f"p{worker.pid} -> p{worker.pid}" in project.forkguard("diagnose", "--dot", run.pid).stdout
    assert wakings([worker]) == before


@once
@pytest.mark.parametrize(
    ("name", "holder"),
    [("callback-pipe-eof", "cat"), ("daemon-stdio-pipe-lookup", "sleep"), ("daemon-stdio-shell-local", "sh")],
)
def test_the_command_frees_the_run(project, name, holder):
    project.may_outlive("sleep")
    run = start_case(project, f"hangs/{name}")
    program, *arguments = await_finding(project, run, "leaked-pipe", cause=rf" {holder} \(pid")["command"].split()
    assert program == "kill"
    subprocess.run([program, *arguments], check=False)  # a loop's sleep may have ended by itself
    run.wait_for_output("victim reached the end|fatal: .victim", 40)


@once
@pytest.mark.parametrize(
    ("name", "kind"), [("exit-zero", "result-lost"), ("mid-write", "result-lost"), ("sigstop", "worker-stopped")]
)
def test_a_result_that_will_not_come(project, name, kind):
    finding = await_finding(project, start_case(project, f"faults/{name}"), kind)
    assert finding["command"].startswith("kill")


@pytest.mark.usefixtures("py_spy")
@once
def test_stacks_name_the_host_and_the_plugin(project):
    finding = await_finding(project, start_case(project, "hangs/fork-python-lock"), "deadlock", stacks="metrics_client")
    assert finding["host"] == "victim" and finding["certainty"] == "suspected"
    assert finding["plugin"].endswith("lookup_plugins/metric.py")


@pytest.mark.usefixtures("py_spy")
@once
def test_stacks_name_a_callback_that_never_returns(project):
    await_finding(project, start_case(project, "hangs/callback-never-returns"), "callback-blocked", plugin="webhook.py")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("flock-inherited", "leaked-lock"),
        ("daemon-stdio-pipe-lookup", "leaked-pipe"),
        ("callback-pipe-eof", "leaked-pipe"),
    ],
)
@once
def test_without_ptrace_rights_a_finding_is_suspected_and_says_why(project, name, kind):
    """As under Yama. In a mount namespace of its own, each thread's `syscall` is a file that cannot be read."""
    run = start_case(project, f"hangs/{name}")
    await_finding(project, run, kind)
    family = [run.controller(), *run.controller().children(recursive=True)]
    files = [f"/proc/{process.pid}/task/{thread.id}/syscall" for process in family for thread in process.threads()]
    hide = f'for file in {" ".join(files)}; do mount --bind /proc/$$/clear_refs $file; done; exec "$@"'
    before = ("unshare", "--mount", "sh", "-c", hide, "sh")
    await_finding(project, run, kind, before=before, certainty="suspected", evidence="ptrace rights")


@once
def test_finding_the_run_and_failing_to(project):
    stranger = as_stranger(project)
    project.tasks("- pause: {minutes: 5}")

    def look(*arguments):
        return project.run(*stranger, BINARY, "diagnose", *arguments, guard=None)

    def refusal(*arguments):
        looked = look(*arguments)
        assert looked.rc == 2 and not looked.stdout
        return looked.stderr

    def start(*before):
        home = {} if before else {"HOME": project.dir / "root"}
        run = project.start(*before, "ansible-playbook", "play.yml", "-e", "password=hunter2.yml", guard=None, env=home)
        run.wait_for_output("TASK")
        return run

    roots = start()
    assert "no Ansible run" in refusal() and "no permission" in refusal(roots.pid)
    assert "no such process" in refusal(2**30) and "not a PID" in refusal("web1")
    assert "not Ansible" in refusal(project.start("sleep", 300, guard=None).pid)

    first = start(*stranger)
    assert look().rc == 0 and look("--json").json()["controller"] == first.pid
    second = start(*stranger, "timeout", 300)
    assert look("--json", second.pid).json()["controller"] == second.controller().pid
    listing = refusal()
    assert re.findall(r"(?m)^  (\d+) .* play\.yml,", listing) == sorted(
        map(str, [first.pid, second.controller().pid]), key=int
    )
    assert "hunter2" not in listing


@once
@pytest.mark.slow
def test_remote_tells_the_causes_apart_over_the_tasks_own_connections(project, sshd):
    commands = {
        "working": "sleep 300",
        "asking": "timeout --foreground 300 head -n 1 /dev/tty",
        "daemon": "perl -e '$| = 1; print 1 until select(undef, undef, undef, 0.05)' & echo started",
        "locked": "flock $CASE_TMP/lock flock $CASE_TMP/lock true",
        "frozen": "touch $CASE_TMP/frozen; sleep 300",
        "unshared": "sleep 300",
    }
    sshd.hosts(*(host + (" ansible_ssh_args=-C" if host == "unshared" else "") for host in commands))
    project.tasks("- shell: '{{ commands[inventory_hostname] }}'", vars={"commands": commands})
    run = project.start("--forks", len(commands), guard=None)
    remote = ("--remote", "--no-stacks")

    assert await_finding(project, run, "waiting", *remote, host="working", cause="sleep .* sleeps")["target"]
    await_finding(project, run, "prompt", *remote, host="asking", cause=r"head \(pid")
    await_finding(project, run, "leaked-pipe", *remote, host="daemon", effect="on the target")
    await_finding(project, run, "lock-wait", *remote, host="locked", cause=f"{project.dir}/lock held by flock")
    await_finding(project, run, "waiting", *remote, host="unshared", evidence="target was not seen")

    wait_for((project.dir / "frozen").exists, "the command")
    logins = (project.dir / "ssh/log").read_text().count("Accepted")
    (command,) = [p for p in project.processes() if "/frozen; sleep" in " ".join(p.cmdline())]
    next(parent for parent in command.parents() if parent.name().startswith("sshd")).send_signal(signal.SIGSTOP)
    await_finding(project, run, "peer-silent", *remote, "--remote-timeout", 3, host="frozen")
    assert (project.dir / "ssh/log").read_text().count("Accepted") == logins

    unasked = project.forkguard("diagnose", run.pid)
    assert unasked.rc == 0 and "--remote" in unasked.stdout and "On the target" not in unasked.stdout


@once
def test_remote_finds_a_daemon_that_a_raw_command_left(project, sshd):
    project.tasks("- raw: sleep 300 &")
    sshd.hosts("h1", ansible_ssh_use_tty=False)
    run = project.start(guard=None, env={"ANSIBLE_SSH_USETTY": "false"})
    await_finding(project, run, "leaked-pipe", "--remote", host="h1", cause="left behind sleep")


@pytest.mark.ansible("2.9", "2.15", "2.21")
def test_each_era_of_ansible(project):
    assert await_finding(project, start_case(project, "hangs/thread-blocks-controller-exit"), "exit-blocked")["command"]


@once
def test_a_guarded_run_is_understood_too(project):
    project.tasks("- command: sleep 300")
    finding = await_finding(project, project.start(), "waiting", waits_on="sleep, which sleeps")
    assert finding["graph"]["nodes"][0]["name"] == "worker"


@once
@pytest.mark.usefixtures("py_spy")
def test_a_hang_that_begins_between_the_snapshots_and_the_stacks_keeps_its_kind(project):
    project.write("late/py-spy", '#!/bin/sh\ntouch $CASE_TMP/spied\nexec $CASE_TMP/spy/bin/py-spy "$@"\n', True)
    project.write(
        "callback_plugins/writer.py",
        """
        import os, time
        from ansible.plugins.callback import CallbackBase

        def write_once_spied_on():
            open("ready", "w").write("ready")
            while not os.path.exists("spied"):
                time.sleep(0.01)
            os.write(1, b"x" * 2**20)

        class CallbackModule(CallbackBase):
            def v2_playbook_on_play_start(self, play):
                write_once_spied_on()
        """,
    )
    project.tasks("- debug:")
    run = project.start(guard=None, stdout=subprocess.PIPE)
    project.wait_for_file("ready")

    looked = project.forkguard("diagnose", "--json", run.pid, env={"PATH": f"{project.dir}/late:{project.env['PATH']}"})

    assert [finding["kind"] for finding in looked.json()["findings"]] == ["output-blocked"]
