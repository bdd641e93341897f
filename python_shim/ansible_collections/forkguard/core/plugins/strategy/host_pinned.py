"""Ansible's host_pinned strategy, guarded."""

from ansible_collections.forkguard.core.plugins.plugin_utils.strategy import guarded

DOCUMENTATION = """
name: host_pinned
author: forkguard
short_description: The host_pinned strategy on supervised workers
description:
  - Ansible's own C(host_pinned) strategy, guarded as by the C(forkguard.core.guard) callback.
extends_documentation_fragment:
  - forkguard.core.options
"""

StrategyModule = guarded("host_pinned")
