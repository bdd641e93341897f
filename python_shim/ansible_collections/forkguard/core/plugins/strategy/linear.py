"""Ansible's linear strategy, guarded."""

from ansible_collections.forkguard.core.plugins.plugin_utils.strategy import guarded

DOCUMENTATION = """
name: linear
author: forkguard
short_description: The linear strategy on supervised workers
description:
  - Ansible's own C(linear) strategy, guarded as by the C(forkguard.core.guard) callback.
extends_documentation_fragment:
  - forkguard.core.options
"""

StrategyModule = guarded("linear")
