"""What each Ansible version has. The shim reads this before Ansible has imported much of itself."""

import importlib
import os
from typing import Any

from ansible.release import __version__

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
OLDEST = (2, 9)
NEWEST = (2, 22)
IS_KNOWN = VERSION <= NEWEST

CALLBACKS_SETTING = "CALLBACKS_ENABLED" if VERSION >= (2, 11) else "DEFAULT_CALLBACK_WHITELIST"
# Earlier, `retries` has a default, and counts only beside `until`.
REPEATING_KEYWORDS = ("loop", "until", "retries") if VERSION >= (2, 16) else ("loop", "until")
HAS_ROUTING = VERSION >= (2, 10)
FILTER_SEARCH_HAS_CONTEXT = VERSION >= (2, 14)
INVENTORY_ADDS_HOSTS = VERSION >= (2, 14)  # rather than the strategy
WORKERS_HAVE_QUEUES = VERSION >= (2, 15)  # and ids
HAS_BREAK_WHEN = VERSION >= (2, 18)
SSH_PASSWORD_IS_IN_SHARED_MEMORY = VERSION >= (2, 19)
DEPRECATIONS_INSPECT_THE_STACK = VERSION >= (2, 19)


def act_as_controller() -> None:
    """Ansible's own commands import this first: it switches code that modules share to the controller's behaviour."""
    if VERSION >= (2, 19):
        importlib.import_module("ansible._internal")


def stack_folder(constants: Any) -> str:
    """Where Ansible would have its processes write their stacks on SIGUSR1, in the versions that do."""
    return os.path.expanduser(os.path.join(constants.ANSIBLE_HOME, "debug")) if VERSION >= (2, 22) else ""
