"""Hangs in a guarded run, and the healthy waits that look like them. tests/cases has the plain ones."""

import contextlib
import json
import os
import re
import signal
import sys

import psutil
import pytest

from harness import BINARY, is_alive, wait_for
from test_tight_places import as_stranger

# Each host waits in the way that it is named after. Those that are healthy end when the file `go` exists.
WAITS = """
    import ctypes, fcntl, os, signal, subprocess, threading, time
    from ansible.plugins.lookup import LookupBase

    SCRATCH = os.environ["CASE_TMP"]
    UNTIL_GO = "until [ -e $CASE_TMP/go ]; do sleep 0.2; done"

    def until_go():
        while not os.path.exists(SCRATCH + "/go"):
            time.sleep(0.1)

    def block():
        lock = threading.Lock()
        lock.acquire()
        lock.acquire()

    def lock(name):
        file = open(SCRATCH + "/" + name, "a")
        fcntl.flock(file, fcntl.LOCK_EX)
        return file

    def output_of(command):
        return subprocess.Popen(command, shell=True, stdout=subprocess.PIPE).communicate()[0].decode()

    def woken_by(number, arm):
        event = threading.Event()
        signal.signal(number, lambda *_: event.set())
        while not os.path.exists(SCRATCH + "/go"):
            event.clear()
            arm()
            event.wait()

    def own_thread():
        thread = threading.Thread(target=until_go)
        thread.start()
        thread.join()

    def alarm():
        woken_by(signal.SIGALRM, lambda: signal.alarm(3))

    def native_alarm():
        woken_by(signal.SIGALRM, lambda: ctypes.CDLL(None).alarm(3))

    def signal_from_orphan():
        woken_by(signal.SIGUSR1, lambda: os.system("(sleep 3; kill -USR1 %d) &" % os.getpid()))

    def shared_lock():
        held = lock("shared")
        subprocess.call("(%s; flock -u 0) <&3 &" % UNTIL_GO, shell=True, preexec_fn=lambda: os.dup2(held.fileno(), 3),
                        close_fds=False)
        lock("shared")

    def streaming_orphan():
        output_of("(until [ -e $CASE_TMP/go ]; do echo; sleep 0.3; done) &")

    def silent_command():
        output_of(UNTIL_GO)

    def deadlock():
        block()

    def native_deadlock():
        mutex = ctypes.create_string_buffer(64)
        threading.Timer(600, print).start()  # asks for the interpreter's lock some day, so nothing is proven
        for _ in range(2):
            ctypes.PyDLL(None).pthread_mutex_lock(mutex)

    def own_lock():
        held = lock("{{ 6 * 7 }}\\x1b[2J")
        lock("{{ 6 * 7 }}\\x1b[2J")

    def idle_orphan():
        output_of("sleep 300.1234 & echo $! > $CASE_TMP/orphan")

    def thread_at_exit():
        threading.Thread(target=block).start()

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            with open(SCRATCH + "/" + terms[0] + ".pid", "w") as file:
                file.write(str(os.getpid()))
            globals()[terms[0]]()
            return ["over"]
"""
LOOK_ALIKES = [
    "own_thread",
    "alarm",
    "native_alarm",
    "signal_from_orphan",
    "shared_lock",
    "streaming_orphan",
    "silent_command",
]
WAIT = """
- block:
  - name: Wait
    debug: {msg: "{{ lookup('wait', inventory_hostname) }}"}
  rescue:
  - copy: {content: "{{ ansible_failed_result | to_json }}", dest: "{{ playbook_dir }}/{{ inventory_hostname }}.json"}
    vars: {forkguard_deadline: 0}
"""
EAGER = {"FORKGUARD_NOTICE_AFTER": 4, "FORKGUARD_LEAK_GRACE": 3, "ANSIBLE_FORKS": 20}


def waiting(project, *hosts):
    project.write("lookup_plugins/wait.py", WAITS)
    project.hosts(*hosts)
    project.tasks(WAIT, strategy="free")


def workers(project, hosts):
    return [psutil.Process(int(project.wait_for_file(f"{host}.pid", 90))) for host in hosts]


def failure(project, host):
    return json.loads(project.wait_for_file(f"{host}.json", 90))


def finish(project, run):
    project.write("go", "")
    assert run.wait(90).rc == 0
    return {host for host, counts in run.recap.items() if counts["rescued"]}


def await_notices(run, hosts):
    """A notice shows that the sidecar has had time to fail the host, and has not."""
    for host in hosts:
        run.wait_for_output(rf"forkguard: [a-z-]+: (\w+, )*{host}\b", 90)


@contextlib.contextmanager
def saturated(project):
    spinners = [
        project.start("timeout", 90, "sh", "-c", "while :; do :; done", guard=None) for _ in range(os.cpu_count())
    ]
    yield
    for spinner in spinners:
        spinner.process.terminate()
        spinner.wait()


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.alone
def test_only_the_hangs_fail_among_their_look_alikes_with_every_core_busy(project, mode):
    hangs = {"deadlock": "deadlock", "own_lock": "leaked-lock", "idle_orphan": "leaked-pipe"}
    waiting(project, *LOOK_ALIKES, *hangs)
    project.may_outlive(r"sleep 300\.1234")
    run = project.start(mode=mode, env=EAGER)
    workers(project, [*LOOK_ALIKES, *hangs])
    with saturated(project):
        await_notices(run, LOOK_ALIKES)
        run.wait_for_output(r"(?s)(fatal: .*){3}", 90)
    assert finish(project, run) == set(hangs)
    assert {host: failure(project, host)["forkguard"]["kind"] for host in hangs} == hangs

    deadlock = failure(project, "deadlock")["forkguard"]
    assert deadlock["certainty"] == "proven" and deadlock["plugin"].endswith("lookup_plugins/wait.py")
    assert "in block" in deadlock["stack"] and deadlock["remedy"]
    recorded = [line["incident"] for line in project.records()[0] if "incident" in line]
    assert any(found["kind"] == "deadlock" and found.get("waits") and found.get("evidence") for found in recorded)
    assert "{{ 6 * 7 }}\\x1b[2J" in failure(project, "own_lock")["msg"] and "\x1b" not in run.output
    assert is_alive(int(project.wait_for_file("orphan"))) and "300.1234" not in run.output


@pytest.mark.once
def test_an_unprivileged_run_gets_the_same_verdicts(project, mode):
    waiting(project, *LOOK_ALIKES, "deadlock")
    run = project.start(*as_stranger(project), BINARY, "run", "--", "ansible-playbook", "play.yml", guard=None,
                        mode=mode, env=EAGER)  # fmt: skip
    await_notices(run, LOOK_ALIKES)
    assert failure(project, "deadlock")["forkguard"]["certainty"] == "proven"
    assert finish(project, run) == {"deadlock"}


@pytest.mark.thorough
def test_ctrl_z_and_fg_fail_nothing(project, mode):
    waiting(project, *LOOK_ALIKES)
    shell = project.terminal("bash", "--norc", "-i", guard=None, mode=mode, env=EAGER)
    shell.sendline("forkguard run -- ansible-playbook play.yml")
    workers(project, LOOK_ALIKES)
    shell.sendcontrol("z")
    shell.expect("Stopped")
    shell.sendline("sleep 5; fg; echo status=$?")  # for longer than leak_grace
    shell.expect(r"forkguard: [a-z-]+: [\w, ]*silent_command", 90)
    project.write("go", "")
    shell.expect(r"status=(\d+)", 90)
    assert shell.match[1] == "0" and "fatal:" not in project.transcript()
    shell.sendline("exit")


# Attaches as strace and gdb do, and lets the process run on or holds it.
DEBUGGER = """
import ctypes, signal, sys
SEIZE, INTERRUPT = 0x4206, 0x4207
for request in [SEIZE] + [INTERRUPT] * (sys.argv[2] == "held"):
    assert ctypes.CDLL(None).ptrace(request, int(sys.argv[1]), None, None) == 0
print("attached", flush=True)
signal.pause()
"""


@pytest.mark.once
@pytest.mark.parametrize("state", ["running", "held"])
@pytest.mark.slow
def test_a_deadlock_is_left_to_a_debugger_until_that_lets_go(project, state):
    waiting(project, "deadlock")
    project.write("lookup_plugins/wait.py", WAITS.replace("        block()\n", "        until_go()\n        block()\n"))
    run = project.start(env=EAGER)
    (worker,) = workers(project, ["deadlock"])
    if state == "held":
        project.write("go", "")
    debugger = project.start(sys.executable, "-c", DEBUGGER, worker.pid, state, guard=None)
    debugger.wait_for_output("attached")
    project.write("go", "")
    run.wait_for_output("forkguard: waiting: deadlock")
    assert "fatal:" not in run.output
    debugger.process.kill()
    assert failure(project, "deadlock")["forkguard"]["kind"] == "deadlock" and run.wait().rc == 0


@pytest.mark.thorough
def test_a_deadline_ends_a_native_deadlock_that_timeout_cannot(project, mode):
    waiting(project, "native_deadlock forkguard_deadline=10")
    run = project.start(mode=mode, env={"ANSIBLE_TASK_TIMEOUT": 60})
    result = failure(project, "native_deadlock")
    assert result["forkguard"]["kind"] == "deadline" and re.search(r"wait\.py:\d+ in native_deadlock", result["msg"])
    assert run.wait().rc == 0


def test_a_thread_that_keeps_a_worker_costs_no_result(project, mode):
    waiting(project, "thread_at_exit", "silent_command")
    run = project.start(mode=mode)
    if project.ansible.since("2.12"):  # On Python 3.6 a worker does not wait for its threads.
        run.wait_for_output(r"forkguard: exit-blocked: thread_at_exit: .*wait\.py:\d+ in block", 60)
    worker = int(project.wait_for_file("thread_at_exit.pid"))
    wait_for(lambda: not is_alive(worker), "the worker to be ended")
    assert finish(project, run) == set() and run.recap["thread_at_exit"]["ok"] == 1


def callback(project, body):
    head = """
        import fcntl, os, subprocess, threading, time
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "notification"
            CALLBACK_NAME = "meddler"
    """
    project.write("callback_plugins/meddler.py", head + body)


@pytest.mark.once
def test_an_inherited_lock_that_the_controller_unlocks_fails_nothing(project):
    callback(project, """
            def v2_playbook_on_play_start(self, play):
                self.file = open(os.environ["CASE_TMP"] + "/journal", "a")
                fcntl.flock(self.file, fcntl.LOCK_EX)
                threading.Thread(target=self.unlock).start()

            def unlock(self):
                while not os.path.exists(os.environ["CASE_TMP"] + "/go"):
                    time.sleep(0.1)
                fcntl.flock(self.file, fcntl.LOCK_UN)
    """)  # fmt: skip
    waiting(project, "journal")
    project.write("lookup_plugins/wait.py", WAITS + "\n    def journal():\n        lock('journal')\n")
    run = project.start(mode="watch", env=EAGER)
    run.wait_for_output(r"forkguard: waiting: journal: .*/journal held by the controller")
    assert finish(project, run) == set()


@pytest.mark.ansible(since="2.15")
@pytest.mark.parametrize("forking", ["auto", "watch"])
def test_a_cycle_through_a_callbacks_pipe_is_broken(project, forking):
    """The results thread waits for cat, cat for the worker's copy of its input, the worker for the results thread."""
    callback(project, """
            def v2_playbook_on_play_start(self, play):
                self.cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

            def v2_runner_item_on_ok(self, result):
                self.cat.stdin.close()
                self.cat.wait()
    """)  # fmt: skip
    project.hosts("h1")
    project.write(
        "action_plugins/nap.py",
        """
        from ansible.plugins.action import pause

        class ActionModule(pause.ActionModule):
            pass
        """,
    )
    project.tasks("- {nap: {seconds: 1}, loop: [1, 2]}")
    run = project.run(mode=forking)
    if forking == "auto":  # the fork closes its copy
        assert run.rc == 0 and project.recorded_tasks()[0]["watched"]
    else:
        assert run.rc == 2 and re.search(r"leaked-pipe: .* cat \(pid \d+\).* in the callback meddler", run.output)


@pytest.mark.thorough
@pytest.mark.parametrize("wait", ["time.sleep(0.05)", "pass"])
def test_a_callback_that_loops_is_named(project, wait):
    callback(project, f"""
            def v2_runner_on_ok(self, result):
                while not os.path.exists(os.environ["CASE_TMP"] + "/go"):
                    {wait}
    """)  # fmt: skip
    project.tasks("- debug:")
    run = project.start(env={"FORKGUARD_NOTICE_AFTER": 2})
    run.wait_for_output(r"forkguard: callback-blocked: controller: .*meddler\.py:\d+ in v2_runner_on_ok")
    assert finish(project, run) == set()


@pytest.mark.thorough
def test_a_thread_that_is_still_at_work_at_exit_is_named_and_awaited(project):
    callback(project, """
            def v2_playbook_on_stats(self, stats):
                threading.Thread(target=self.upload, name="uploader").start()

            def upload(self):
                while not os.path.exists(os.environ["CASE_TMP"] + "/go"):
                    time.sleep(0.1)
                print("uploaded")
    """)  # fmt: skip
    project.tasks("- debug:")
    run = project.start(env={"FORKGUARD_NOTICE_AFTER": 2})
    run.wait_for_output(r"forkguard: exit-blocked: controller: .*the thread uploader .*meddler\.py")
    assert finish(project, run) == set() and "uploaded" in run.stdout


@pytest.mark.once
def test_a_paused_pager_gets_a_notice_and_loses_nothing(project):
    project.tasks("""- debug: {msg: "{{ 'x' * 200000 }}"}""")
    pager = "{ kill -STOP $$; cat; }"
    run = project.start("sh", "-c", f"forkguard run -- ansible-playbook play.yml | sh -c '{pager}'", guard=None,
                        env={"FORKGUARD_NOTICE_AFTER": 2})  # fmt: skip
    reader = run.wait_for_output(r"forkguard: output-blocked: controller: .* sh \(pid (\d+)\) is not reading")[1]
    os.kill(int(reader), signal.SIGCONT)
    assert run.wait().stdout.count("x" * 200000) == 3 and run.recap["h1"]["failed"] == 0


@pytest.mark.once
def test_a_prompt_that_the_user_can_answer_is_only_noticed(project):
    project.hosts("h1")
    project.tasks("""- debug: {msg: "got {{ lookup('pipe', 'head -n 1 ' + lookup('env', 'TTY')) }}"}""")
    command = "TTY=$(tty) forkguard run -- ansible-playbook play.yml"
    terminal = project.terminal("sh", "-c", command, guard=None, env={"FORKGUARD_NOTICE_AFTER": 2})
    terminal.expect(r"forkguard: prompt: h1: .* head \(pid \d+\) is waiting for an answer", 60)
    terminal.sendline("yes")
    terminal.expect("got yes")
    wait_for(lambda: not terminal.isalive(), "the run to end")
    assert terminal.exitstatus == 0


@pytest.mark.once
def test_hosts_in_the_same_state_share_a_notice(project):
    project.hosts("h[1:4]")
    project.tasks("""- debug: {msg: "{{ lookup('pipe', 'exec cat $CASE_TMP/fifo') }}"}""")
    os.mkfifo(project.dir / "fifo")
    run = project.start(env={"FORKGUARD_NOTICE_AFTER": 3})
    run.wait_for_output(r"forkguard: waiting: h\d, h\d.* waits for cat")

    def all_let_go():
        """A host may come to the pipe after the notice on the others."""
        os.close(os.open(project.dir / "fifo", os.O_RDWR))
        return run.rc is not None

    wait_for(all_let_go, "the run to end", 60)
    assert run.wait().rc == 0
