"""The options that the callback and the strategies share."""

import json

from ansible_collections.forkguard.core.plugins.plugin_utils import shim

shim.load()

from forkguard.options import DEFINITIONS  # noqa: E402


class ModuleDocFragment:
    DOCUMENTATION = json.dumps({"options": DEFINITIONS})
