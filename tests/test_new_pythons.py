"""What the newest Pythons do in their own way. `--python 3.14` runs any other test on one."""

import pytest

pytestmark = pytest.mark.ansible("2.21")


@pytest.mark.python("3.14")
def test_a_blocked_exit_ends_without_a_traceback(project):
    project.write("callback_plugins/uploader.py", """
        import atexit, threading
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "uploader"

            def v2_playbook_on_stats(self, stats):
                threading.Thread(target=threading.Event().wait, daemon=False).start()
                atexit.register(print, "exit handlers ran")
    """)  # fmt: skip
    project.tasks("- debug:")
    run = project.run()
    assert run.rc == 0 and "exit handlers ran" in run.stdout
    assert "forkguard: exit-blocked" in run.stderr and "Traceback" not in run.stderr


@pytest.mark.python("3.14")
def test_a_crash_keeps_its_c_frames(project):
    project.tasks("- fault: {mode: segv, delay: 0}")
    assert project.run().recap["h2"]["failed"] == 1
    (stack,) = [line["incident"]["stack"] for line in project.records()[0] if "incident" in line]
    python_frames, _, c_frames = stack.partition("C stack (most recent call first):\n")
    assert "fault.py" in python_frames and "libc.so" in c_frames
    assert "'s C stack" not in stack
