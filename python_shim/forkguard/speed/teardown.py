"""At exit Python spends a sixth of a small run freeing Ansible's objects one by one, which the kernel does at once."""

import atexit
import gc
import os
import sys

from ansible.plugins.loader import get_all_plugin_loaders

from ..compat import python
from ..compat.running import ADAPTER
from ..thirdparty import origin


def install() -> None:
    if python.CAN_FREEZE and not ADAPTER.bundles_community_plugins:
        atexit.register(_skip_if_unobservable)


def _skip_if_unobservable() -> None:
    """Anyone else's objects may count on being freed: a file that a callback never closed is flushed only then."""
    program = os.path.basename(sys.argv[0])  # from Python 3.15, `__main__` has lost its file by now
    plugins = (module for _, loader in get_all_plugin_loaders() for module in loader._module_cache.values())
    if program in ("ansible", "ansible-playbook") and not any(map(origin.is_foreign, map(origin.file_of, plugins))):
        gc.freeze()
