"""The first plugin that Ansible can be made to load. It reads no inventory."""

from typing import Any

from ansible.plugins.inventory import BaseInventoryPlugin

from ansible_collections.forkguard.core.plugins.plugin_utils import shim

DOCUMENTATION = """
name: early
author: forkguard
short_description: Start watching before the inventory is read
description:
  - Accepts no source. Ansible loads it before it reads any, so a silent inventory script or API gets a notice.
  - Needed only where forkguard is not installed in Ansible's own Python. C(forkguard enable) adds it there.
"""


class InventoryModule(BaseInventoryPlugin):
    NAME = "forkguard.core.early"

    def __init__(self) -> None:
        super().__init__()
        shim.load()
        from forkguard.controller import early

        early.start()

    def verify_file(self, path: Any) -> bool:
        return False
