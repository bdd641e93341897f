"""The callback that guards every play."""

from typing import Any

from ansible.plugins.callback import CallbackBase

from ansible_collections.forkguard.core.plugins.plugin_utils import shim

DOCUMENTATION = """
name: guard
type: aggregate
author: forkguard
short_description: Run every play on supervised workers
description:
  - A sidecar spawns and watches the workers. A dead worker, a deadlock or a leaked pipe fails one task on one host.
  - Guards every play, whatever its strategy, and prints nothing on standard output.
requirements:
  - Enable it in ansible.cfg, for example with C(forkguard enable).
extends_documentation_fragment:
  - forkguard.core.options
"""


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "forkguard.core.guard"
    CALLBACK_NEEDS_ENABLED = True
    CALLBACK_NEEDS_WHITELIST = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shim.activate(every_play=True)
        # It needs no events, and Ansible copies each result for every callback that is not disabled.
        self.disabled = True

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        """The shim reads the options, in one way for the callback and the strategies."""
