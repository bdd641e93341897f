"""Stock and guarded Ansible must give the same events, results, warnings and exit status."""

import collections
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from generator import generate

from harness import collections_package

HERE = Path(__file__).parent
SEEDS = range(int(os.environ.get("FG_TEST_SEEDS", 2)))
# What differs between any two runs: times, temporary names and addresses.
VOLATILE = re.compile(r"(\d{4}-\d\d-\d\d )?\d+:\d\d:\d\d\.\d+|ansible-(tmp|local)-[\w.-]+(/tmp\w+)?|0x[0-9a-f]{6,}")


def observe(project, *arguments, **options):
    events = project.write("events", "")
    shutil.rmtree(project.dir / "out", ignore_errors=True)
    run = project.run(*arguments, env={"EVENTS": events, "PYTHONHASHSEED": 0}, timeout=150, **options)
    by_host = collections.defaultdict(list)
    for line in VOLATILE.sub("*", events.read_text()).splitlines():
        event = json.loads(line)
        by_host[event.pop("host")].append(event)
    # A forked worker repeats a warning that another has given; how often is a matter of timing.
    warnings = set(re.findall(r"^\[[A-Z ]*WARNING\].*", VOLATILE.sub("*", run.stderr), re.M))
    return {"status": run.rc, "recap": run.recap, "warnings": warnings, **by_host}


def compare(project, *arguments):
    project.write("callback_plugins/recorder.py", (HERE / "recorder.py").read_text())
    stock = observe(project, *arguments, guard=None)
    assert stock["recap"] and stock["h1"]
    for mode in ("auto", "watch"):
        guarded = observe(project, *arguments, guard="callback", mode=mode)
        assert guarded.keys() == stock.keys()
        for part in stock:
            assert guarded[part] == stock[part], f"{part}, in {mode} mode"
    auto, _ = project.records()
    assert {line["task"]["watched"] for line in auto if "task" in line} == {False}
    return stock


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_playbook(project, seed):
    generate(f"{project.ansible.version} {seed}", project)
    compare(project, "--forks", 3)


@pytest.mark.timeout(400)
@collections_package.beside
def test_real_collections(project):
    project.hosts("h1", "h2")
    project.playbook((HERE / "collections.yml").read_text())
    assert compare(project, "--diff")["status"] == 0


def test_a_local_plugin_shadows_a_builtin_one(project):
    project.hosts("h1")
    project.write(
        "action_plugins/debug.py",
        """
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                return {"msg": "the local one"}
        """,
    )
    project.tasks("- ansible.builtin.debug:\n- debug:\n" * 3)
    compare(project)
