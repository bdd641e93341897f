"""What the newest Pythons do in their own way. `--python 3.14` runs any other test on one."""

import pytest

from harness import plugins

pytestmark = pytest.mark.ansible("2.22")


def on(*pythons):
    cases = [pytest.param(python, marks=pytest.mark.python(python)) for python in pythons]
    return pytest.mark.parametrize("python", cases)


@on("3.13", "3.14", "3.15")
@pytest.mark.parametrize(("task", "status"), [("debug", 0), ("fail", 2)])
def test_a_blocked_exit_ends_with_the_runs_status_and_no_traceback(project, python, task, status):
    project.write("callback_plugins/uploader.py", """
        import atexit, threading
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "uploader"

            def v2_playbook_on_stats(self, stats):
                threading.Thread(target=threading.Event().wait, daemon=False).start()
                atexit.register(print, "exit handlers ran")
                self.log = open("log", "w")
                self.log.write("never closed")
    """)  # fmt: skip
    project.tasks(f"- {task}:")
    run = project.run()
    assert run.rc == status and run.stdout.count("exit handlers ran") == 1
    assert python != "3.15" or (project.dir / "log").read_text() == "never closed"
    assert "forkguard: exit-blocked" in run.stderr and "Traceback" not in run.stderr


@on("3.14", "3.15")
def test_a_crash_keeps_its_c_frames(project, python, mode):
    project.tasks("- fault: {mode: segv, delay: 0}")
    assert project.run(mode=mode).recap["h2"]["failed"] == 1
    (stack,) = [line["incident"]["stack"] for line in project.records()[0] if "incident" in line]
    python_frames, _, c_frames = stack.partition("C stack (most recent call first):\n")
    assert "fault.py" in python_frames and "libc.so" in c_frames
    assert "'s C stack" not in stack


@pytest.mark.python("3.15")
@pytest.mark.ci
def test_a_callbacks_lazy_import_is_state_within_a_hidden_lookups_reach(project):
    plugins.callback(project, "lazy import socket", body="socket.setdefaulttimeout(7)")
    plugins.lookup(project, "timeout", "return [socket.getdefaulttimeout()]", "import socket")
    project.write("hidden.j2", "{{ lookup('timeout') }}")
    project.write("plain.j2", "")
    project.tasks("""- {template: {src: "{{ item }}.j2", dest: "{{ inventory_hostname }}"}, loop: [plain, hidden]}""")
    assert project.run().rc == 0
    assert (project.dir / "h1").read_text() == "7.0"


@pytest.mark.python("3.15")
@pytest.mark.ci
def test_a_lazy_import_that_nothing_uses_stays_undone(project):
    plugins.library(project, "heavy", "open('imported', 'w')")
    plugins.lookup(project, "light", "return [1]", "lazy import heavy; lazy from heavy import Thing")
    # The second line puts one where the controller looks for patches.
    top = "lazy import heavy\nimport json; json.heavy = globals()['heavy']"
    plugins.callback(project, top)
    project.tasks("""
    - {name: lookup, debug: {msg: "{{ lookup('light') }}"}}
    - {name: plain, debug: {msg: hello}}
    """)
    project.as_on_stock()
    project.as_on_stock(env={"FORKGUARD_MODE": "spawn"})
    assert not (project.dir / "imported").exists()


@pytest.mark.python("3.15")
@pytest.mark.parametrize("by", ["environment", "plugin"])
def test_making_all_imports_lazy_forks_every_task(project, by):
    if by == "plugin":
        plugins.callback(project, "import sys; sys.set_lazy_imports('all')")
    else:
        project.env["PYTHON_LAZY_IMPORTS"] = "all"
    plugins.lookup(project, "optional", "return [1]", "import not_installed")
    project.write("hidden.j2", "{{ lookup('optional') }}")
    project.tasks("""- debug: {msg: "{{ lookup('template', 'hidden.j2') }}"}""")
    project.as_on_stock()
    assert "lazy" in project.forked_for()["debug"]


@pytest.mark.python("3.15")
def test_a_change_inside_a_frozendict_reaches_the_workers(project):
    hook = "v2_playbook_on_task_start(self, task, is_conditional)"
    plugins.callback(project, "import log", hook, "log.LOG[0]['tasks'].append(len(task.name))")
    plugins.library(project, "log", "LOG = [frozendict(tasks=[])]")  # Ansible refuses a variable that is one itself
    plugins.variables(project, "log", "return {'log': log.LOG}", "import log")
    project.tasks("""
    - {name: a, debug: {var: log.0.tasks | sum}}
    - {name: bb, debug: {var: log.0.tasks | sum}}
    - {name: ccc, debug: {var: log.0.tasks | sum}}
    """)
    assert ": 6" in project.as_on_stock().stdout
    assert project.forked_for() == {}


@pytest.mark.python("3.15")
def test_a_replaced_frozendict_is_a_change(project):
    plugins.callback(project, "import json; json.decoder._CONSTANTS = frozendict(NaN=0)")
    project.tasks("- debug:")
    assert project.run().rc == 0
    assert "json.decoder._CONSTANTS" in project.forked_for()["debug"]


@pytest.mark.python("3.15")
@pytest.mark.parametrize("flags", [[], ["-X", "utf8=0"]], ids=["default", "off"])
def test_workers_have_the_controllers_utf8_mode(project, flags):
    plugins.lookup(project, "utf8", "return ['mode %d' % sys.flags.utf8_mode]", "import sys")
    project.tasks("""- debug: {msg: "{{ lookup('utf8') }}"}""")
    run = project.as_on_stock(project.ansible.python, *flags, project.ansible.bin / "ansible-playbook", "play.yml")
    assert f"mode {0 if flags else 1}" in run.stdout
    assert project.forked_for() == {}
