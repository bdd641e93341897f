"""Stock and guarded Ansible must give the same events, results, warnings and exit status."""

import collections
import json
import re
import shutil
from pathlib import Path

# What differs between any two runs: times, temporary names and addresses.
VOLATILE = re.compile(r"(\d{4}-\d\d-\d\d )?\d+:\d\d:\d\d\.\d+|ansible-(tmp|local)-[\w.-]+(/tmp\w+)?|0x[0-9a-f]{6,}")


def observe(project, *command, timeout=150, **options):
    events = project.write("events", "")
    shutil.rmtree(project.dir / "out", ignore_errors=True)
    run = project.run(*command, env={"EVENTS": events}, timeout=timeout, **options)
    by_host = collections.defaultdict(list)
    for line in VOLATILE.sub("*", events.read_text()).splitlines():
        event = json.loads(line)
        by_host[event.pop("host")].append(event)
    # A forked worker repeats a warning that another has given; how often is a matter of timing.
    warnings = set(re.findall(r"^(?:\[[A-Z ]*WARNING\]|forkguard:).*", VOLATILE.sub("*", run.stderr), re.M))
    return {"status": run.rc, "recap": run.recap, "warnings": warnings, **by_host}


def compare(project, *command, modes=("auto", "watch"), **options):
    """Returns what was observed, and the tasks that the first mode recorded."""
    project.write("callback_plugins/recorder.py", Path(__file__).with_name("recorder.py").read_text())
    stock = observe(project, *command, guard=None, **options)
    assert stock["recap"] and stock["h1"]
    for mode in modes:
        guarded = observe(project, *command, guard="callback", mode=mode, **options)
        assert guarded.keys() == stock.keys()
        for part in stock:
            assert guarded[part] == stock[part], f"{part}, in {mode} mode"
    records = project.records()
    assert len(records) == len(modes), "a run was not guarded"
    return stock, [line["task"] for line in records[0] if "task" in line]
