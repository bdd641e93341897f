"""Mitogen, whose strategy wraps the workers and whose multiplexer holds the connections."""

import os
import signal

import pytest

from harness import mitogen

pytestmark = [pytest.mark.ansible(since="2.10"), pytest.mark.beside("mitogen", mitogen.PACKAGE)]


@pytest.fixture(autouse=True)
def under_mitogen(project):
    mitogen.use_mitogen(project)


def test_modules_run_through_mitogen_on_reused_workers(project, sshd):
    # On 2.10 Mitogen would pass the default port, which overrides ssh's own configuration.
    sshd.hosts("h1 ansible_connection=local", "h2", ansible_port=sshd.port)
    project.write("library/whose.py", """
        #!/usr/bin/python
        import sys
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({}).exit_json(mitogen="mitogen.core" in sys.modules)
    """)  # fmt: skip
    project.tasks("""
    - copy: {content: "{{ inventory_hostname }}", dest: "{{ playbook_dir }}/{{ inventory_hostname }}.txt"}
    - command: cat {{ playbook_dir }}/{{ inventory_hostname }}.txt
      register: read
    - whose:
      register: whose
    - assert: {that: [read.stdout == inventory_hostname, whose.mitogen]}
    """)

    assert project.run(guard="callback").rc == 0

    tasks = project.recorded_tasks()
    assert not any(task["watched"] for task in tasks)
    modules = [task for task in tasks if task["action"] in ("copy", "command")]
    assert len({task["pid"] for task in modules}) < len(modules)


def test_a_killed_worker_fails_one_host(project, mode):
    project.tasks("""
    - ping:
    - fault: {mode: kill}
    - ping:
    """)

    run = project.run(mode=mode)

    assert "worker-died" in run.stdout
    assert {host: (n["ok"], n["failed"]) for host, n in run.recap.items()} == {"h1": (3, 0), "h2": (1, 1), "h3": (3, 0)}


def test_a_dead_multiplexer_is_named(project, mode):
    project.hosts("h1")
    project.may_outlive("sleep 600")
    project.tasks("- shell: echo $PPID > $CASE_TMP/interpreter; exec sleep 600")
    run = project.start(mode=mode)
    interpreter = int(project.wait_for_file("interpreter"))
    multiplexer = next(process.parent() for process in project.processes() if process.pid == interpreter)
    assert multiplexer.ppid() == run.controller().pid

    os.kill(multiplexer.pid, signal.SIGKILL)

    assert run.wait().rc in (2, 4)
    assert "multiplexer" in run.output


def test_a_modules_exception_is_shown_as_the_cause(project, mode):
    project.hosts("h1")
    project.write("library/broken.py", """
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({})
        raise ConnectionRefusedError("the API is " + "down")
    """)  # fmt: skip
    project.tasks("- broken:")

    run = project.run(mode=mode)

    assert run.recap["h1"]["failed"] == 1
    assert "ConnectionRefusedError" in run.output and "the API is down" in run.output


def test_workers_have_gone_when_mitogen_shuts_down(project):
    """Mitogen waits five seconds for any that is still connected."""
    project.write(
        "callback_plugins/last_look.py",
        """
        import atexit, os, time
        from ansible.plugins.callback import CallbackBase

        def look():
            worker, patience = open("worker").read(), time.time() + 20
            while os.path.exists("/proc/" + worker) and time.time() < patience:
                time.sleep(0.01)
            print("worker left:", os.path.exists("/proc/" + worker))

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_task_start(self, task, is_conditional):
                atexit.register(look)  # after Mitogen's handler, so it runs before it
        """,
    )
    project.hosts("h1")
    project.tasks("""- copy: {content: "{{ lookup('file', '/proc/self/stat').split()[0] }}", dest: worker}""")
    assert "worker left: False" in project.run(mode="spawn").stdout
