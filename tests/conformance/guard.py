"""Guards every controller that a target starts, and finds the proof of it afterwards."""

import collections
import contextlib
import json
import shutil
import tempfile
from pathlib import Path

from harness.environments import SHIM

# Run at the start of each Python in the target. Stock Ansible gets no such file, and has no forkguard on its path.
ACTIVATION = """\
import os, sys
sys.path.append({shim!r})
sys.conformance_guarded = True
os.environ["XDG_STATE_HOME"] = {state!r}
if os.path.basename(sys.argv[0]).startswith("ansible") and "ansible_test" not in sys.argv[0]:
    with open({mark!r}, "a") as mark:
        print(sys.argv[0], file=mark)
{mode}
hook = {hook!r}
with open(hook) as source:
    exec(compile(source.read(), hook, "exec"), {{"__name__": "hook", "__file__": hook}})
"""


@contextlib.contextmanager
def installed(parent):
    """A copy of the shim and the binary, so that the working tree may change during a long run."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield shutil.copytree(SHIM, Path(folder, "shim"))


def activation(shim, folder, mode):
    return ACTIVATION.format(
        shim=str(shim),
        state=str(folder / "state"),
        mark=str(folder / "commands"),
        mode=f"os.environ['FORKGUARD_MODE'] = {mode!r}" if mode != "auto" else "",
        hook=str(shim / "forkguard/hook/sitecustomize.py"),
    )


def evidence(folder):
    """Counts from the sidecars' own records."""
    records = list((folder / "state").rglob("*.jsonl"))
    lines = [json.loads(line) for record in records for line in record.read_text().splitlines()]
    tasks = collections.Counter(bool(line["task"].get("watched")) for line in lines if "task" in line)
    mark = folder / "commands"
    return {
        "commands": len(mark.read_text().splitlines()) if mark.exists() else 0,
        "runs": len(records),
        "spawned": tasks[False],
        "watched": tasks[True],
        "fallbacks": sorted({line["fallback"]["reason"] for line in lines if "fallback" in line}),
    }
