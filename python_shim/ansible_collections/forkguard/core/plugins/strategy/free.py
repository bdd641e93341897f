"""Ansible's free strategy, guarded."""

from ansible_collections.forkguard.core.plugins.plugin_utils.strategy import guarded

DOCUMENTATION = """
name: free
author: forkguard
short_description: The free strategy on supervised workers
description:
  - Ansible's own C(free) strategy, guarded as by the C(forkguard.core.guard) callback.
extends_documentation_fragment:
  - forkguard.core.options
"""

StrategyModule = guarded("free")
