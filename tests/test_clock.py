"""A step of the wall clock. To the sidecar, a step forward looks like a worker whose clock was behind."""

import pytest

pytestmark = pytest.mark.once

LOOKUP = """
    import os, signal, subprocess, threading, time
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **kwargs):
            wall = time.time
            time.time = lambda: wall() - 3600
            if terms == ["command"]:
                subprocess.Popen(["sleep", "600"])
                os.kill(os.getpid(), signal.SIGKILL)
            signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
            signal.alarm(5)
            try:
                threading.Event().wait()
            except ZeroDivisionError:
                return ["woken"]
"""


def test_a_step_of_the_clock_hides_neither_a_command_nor_an_alarm(project):
    project.hosts("command", "alarm")
    project.write("lookup_plugins/stepped.py", LOOKUP)
    project.tasks("""- debug: {msg: "{{ lookup('stepped', inventory_hostname) }}"}""")
    run = project.run()
    assert "woken" in run.stdout
    (death,) = [line["incident"] for line in project.records()[0] if "incident" in line]
    assert "Its command, sleep" in " ".join(death["evidence"])
