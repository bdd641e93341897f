"""Finds the forkguard package, which is installed beside this collection."""

import os
import runpy
import sys

_BOOTSTRAP = os.path.join(
    os.path.realpath(__file__).rpartition(os.sep + "ansible_collections" + os.sep)[0], "forkguard", "bootstrap.py"
)


def load() -> None:
    if "forkguard" in sys.modules:
        return
    if not os.path.exists(_BOOTSTRAP):
        sys.exit("forkguard: %s is missing; install forkguard with pip rather than copying its collection" % _BOOTSTRAP)
    runpy.run_path(_BOOTSTRAP)


def activate(every_play: bool) -> None:
    load()
    from forkguard import activation

    activation.activate(every_play)
