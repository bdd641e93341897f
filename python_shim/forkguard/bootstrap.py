"""Registers the forkguard package from its own folder. Run by path, never imported.

Ansible may live in another environment, whose `sys.path` must stay as it is.
"""

import importlib.util
import os
import sys

if "forkguard" not in sys.modules:
    _spec = importlib.util.spec_from_file_location("forkguard", os.path.join(os.path.dirname(__file__), "__init__.py"))
    assert _spec and _spec.loader
    sys.modules["forkguard"] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["forkguard"])
