"""What the newest Pythons do in their own way. `--python 3.14` runs any other test on one."""

import pytest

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
def test_a_crash_keeps_its_c_frames(project, python):
    project.tasks("- fault: {mode: segv, delay: 0}")
    assert project.run().recap["h2"]["failed"] == 1
    (stack,) = [line["incident"]["stack"] for line in project.records()[0] if "incident" in line]
    python_frames, _, c_frames = stack.partition("C stack (most recent call first):\n")
    assert "fault.py" in python_frames and "libc.so" in c_frames
    assert "'s C stack" not in stack
