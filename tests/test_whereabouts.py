"""Notices and `diagnose` say where a run waits, and on whom. tests/cases/field has more."""

import re
import socket
import subprocess

import pytest

from harness import BINARY, wait_for

once = pytest.mark.once
SOON = {"FORKGUARD_NOTICE_AFTER": 2, "ANSIBLE_FORKS": 10}


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def diagnosed(project, run, pattern):
    """The diagnosis as text, once it matches."""
    said = ""

    def look():
        nonlocal said
        said = project.forkguard("diagnose", run.pid).output
        return re.search(pattern, said)

    wait_for(look, lambda: f"{pattern} in:\n{said}\n{run!r}", 60, interval=0.2)
    return said


LOOKUP = """
    import ctypes, hashlib, socket
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            if terms[0] == "computing":
                hashlib.pbkdf2_hmac("sha1", b"hunter2", b"", 2**30)
            elif terms[0] == "napping":
                return [ctypes.CDLL(None).sleep(600)]  # any signal would cut this short
            socket.create_connection(("127.0.0.1", %d)).recv(1)
"""


@pytest.mark.slow
def test_a_notice_says_where_each_task_is_and_disturbs_none(project, mode, silent_port):
    project.write("lookup_plugins/api.py", LOOKUP % silent_port)
    project.hosts("computing", "napping", "asking", "looping", "polling", "piped ansible_pipelining=true")
    project.tasks(
        """
        - debug: {msg: "{{ lookup('api', inventory_hostname) }}"}
          when: inventory_hostname in ['computing', 'napping', 'asking']
        - name: Loop
          shell: "{{ item }}"
          loop: ["true", "test -e seen && exec sleep 600; touch seen; false # hunter2", "true"]
          register: tried
          until: tried is success
          retries: 4
          delay: 0
          args: {chdir: "{{ playbook_dir }}"}
          when: inventory_hostname == 'looping'
          no_log: true
        - {command: sleep 600, async: 600, poll: 5, when: inventory_hostname == 'polling'}
        - wait_for: {timeout: 600}
        """,
        strategy="free",
    )
    run = project.start(mode=mode, env=SOON)
    for host, words in {
        "computing": r"in the lookup api \(api\.py:7 in run\), the worker \(pid \d+\) is running",
        "napping": r"in the lookup api \(api\.py:9 in run\), the worker \(pid \d+\) sleeps",
        "asking": rf"in the lookup api .* waits on a socket to 127\.0\.0\.1:{silent_port}",
        "looping": r"at item 2 of 3, attempt 2 of 5, the module command \(pid \d+\) waits for sleep",
        "polling": "the task waits to poll an async job again",
        "piped": r"waits for the module wait_for \(pid \d+\), which sleeps",
    }.items():
        run.wait_for_output(f"forkguard: waiting: {host}: .*{words}", 90)
    said = diagnosed(project, run, r"waiting: looping \[Loop\]: at item 2 of 3")
    assert "6 workers" in said and "othing is stuck" not in said
    assert not re.search(r"hunter2|async-job-gone|local\.py|ok: \[napping\]", run.output + said)


def test_pause_is_a_prompt_unless_it_is_timed(project, mode):
    project.hosts("h1")
    project.tasks("""
    - pause: {prompt: Go on}
    - pause: {minutes: 10}
    """)
    terminal = project.terminal(mode=mode, env=SOON)
    terminal.expect(r"forkguard: prompt: h1: [^\n]* the pause task is waiting for an answer", 60)
    terminal.sendline("")
    terminal.expect(r"forkguard: waiting: h1: [^\n]* a timed pause", 60)


@once
def test_a_fatal_line_is_short_and_the_record_has_the_whole_stack(project, mode):
    project.hosts("h1")
    project.write(
        "lookup_plugins/stuck.py",
        """
        import threading
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                threading.Event().wait()
        """,
    )
    project.tasks("""- set_fact: {x: "{{ lookup('stuck') }}"}""")
    line = re.search(r"fatal: .*", project.run(mode=mode).output)[0]
    assert len(line) < 700 and '"stack": "stuck.py:6 in run"' in line
    (incident,) = [line["incident"] for line in project.records()[0] if "incident" in line]
    assert "task_executor.py" in incident["stack"] and incident["waits"] and incident["evidence"]


INVENTORY_PLUGIN = """
    import socket
    from ansible.plugins.inventory import BaseInventoryPlugin

    class InventoryModule(BaseInventoryPlugin):
        NAME = "cloud"

        def parse(self, inventory, loader, path, cache=True):
            socket.create_connection(("127.0.0.1", %d)).recv(1)
"""


def test_diagnose_names_what_comes_before_the_first_play(project, silent_port):
    project.tasks("- debug:")
    project.write("anywhere/cloud.py", INVENTORY_PLUGIN % silent_port)
    project.write("hosts.sh", "#!/bin/sh\nsleep 600\n", True)
    plugin = {"ANSIBLE_INVENTORY_PLUGINS": project.dir / "anywhere", "ANSIBLE_INVENTORY_ENABLED": "cloud"}
    runs = {
        rf"in the inventory plugin cloud .* socket to 127\.0\.0\.1:{silent_port}": project.start(
            guard=None, env=plugin
        ),
        r"the inventory script \S+/hosts\.sh, .* waits for sleep": project.start("-i", "hosts.sh", guard=None),
        r"prompt .* has asked for the vault password": project.start(
            "--ask-vault-pass", guard=None, stdin=subprocess.PIPE
        ),
    }
    for pattern, run in runs.items():
        diagnosed(project, run, pattern)


def callback(project, method, body):
    project.write(
        "callback_plugins/meddler.py",
        f"""
        import time
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            def {method}(self, *args, **kwargs):
                {body}
        """,
    )


@once
def test_diagnose_sees_that_the_results_thread_has_died(project):
    project.hosts("h1")
    project.tasks("- {debug: {}, loop: [1]}")
    callback(project, "v2_runner_item_on_ok", "raise SystemExit")
    diagnosed(project, project.start(guard=None), "result-lost .* the thread that receives them has died")


@once
def test_diagnose_knows_a_pipx_ansible_under_run(project):
    script = (project.ansible.bin / "ansible-playbook").read_text().replace("\n", " -E\n", 1)
    pipx = project.write("pipx/ansible-playbook", script, True)
    project.tasks("- command: sleep 600")
    diagnosed(project, project.start(pipx, "play.yml"), r"waiting: h1 \[command\]: .* sleep")


@once
def test_diagnose_and_top_show_a_blocked_controller_and_no_idle_worker(project):
    project.hosts("h1")
    project.tasks("- debug:")
    callback(project, "v2_runner_on_ok", "time.sleep(600)")
    run = project.start()
    assert "0 workers" in diagnosed(project, run, "callback-blocked .* the callback meddler")
    wait_for(
        lambda: "callback-blocked: the callback meddler" in project.run(BINARY, "top", run.pid, guard=None).stdout,
        "top to show the controller",
    )
