"""Before 2.19 a module is built under a lock that all workers share, and a death would leave it held."""

import pytest

BUILDER = """
import os
import signal
import time

from ansible.executor import module_common
from ansible.plugins.action import ActionBase

BUILDING = os.path.join(os.environ["CASE_TMP"], "building")


def die_while_building(*args, **kwargs):
    open(BUILDING, "w").close()
    time.sleep(1)  # lets the others queue for the lock
    os.kill(os.getpid(), signal.SIGKILL)


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        if task_vars["inventory_hostname"] == "h2":
            module_common.recursive_finder = die_while_building
        else:
            while not os.path.exists(BUILDING):
                time.sleep(0.02)
        return self._execute_module(self._task.args["module"], {"path": "/"}, task_vars=task_vars)
"""


# `stat` has a lock of its own, and `find` shares one with most modules.
@pytest.mark.parametrize("module", ["stat", "find"])
@pytest.mark.ansible("2.9", "2.17")
def test_a_death_while_building_a_module_fails_only_its_host(project, mode, module):
    project.write("action_plugins/build.py", BUILDER)
    project.tasks(f"- build: {{module: {module}}}")

    run = project.run(mode=mode)

    assert "SIGKILL" in run.stdout
    assert {host: (n["ok"], n["failed"]) for host, n in run.recap.items()} == {"h1": (1, 0), "h2": (0, 1), "h3": (1, 0)}
