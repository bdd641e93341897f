"""Guards any Ansible controller that starts below `forkguard run`, whatever its configuration.

Every Python below that command runs this file, Python 2 and modules included,
so it does nothing until one of them imports Ansible's settings.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_TARGET = "ansible.constants"


class _Finder:
    """Waits for the import of Ansible's settings."""

    def find_spec(self, name, path=None, target=None):  # type: (str, object, object) -> object
        if name != _TARGET:
            return None
        import importlib.util
        import runpy

        sys.meta_path.remove(self)  # type: ignore[arg-type]
        runpy.run_path(os.path.join(os.path.dirname(_HERE), "bootstrap.py"))
        from forkguard.run_hook import guard_any_controller

        guard_any_controller(_HERE)
        return importlib.util.find_spec(name)


def _run_the_users_own():  # type: () -> None
    """This file has taken the place of any other sitecustomize."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours
    # Python 2 empties a module that nothing refers to.
    sys.modules["forkguard_sitecustomize"] = ours


if sys.version_info[0] > 2 and "FORKGUARD_TEMPLATE" not in os.environ:
    sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
if __name__ == "sitecustomize":
    _run_the_users_own()
