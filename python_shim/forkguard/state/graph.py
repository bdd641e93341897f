"""Which of Ansible's objects travel one by one, and what each leaves behind until asked.

A task refers to its play, the play to every task, a host to its groups and
those to every host. These objects are nodes: pickles hold a token in their
place, so that a job costs the same whatever the size of play and inventory.
"""

from typing import Any, Dict, List, Tuple

from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.task import Task
from ansible.utils.context_objects import CLIArgs
from ansible.vars.manager import VariableManager

from .fingerprint import Reach

INVENTORY_NODES = (InventoryManager, InventoryData, Group, Host)
NODES = (Task, Block, Play, Role, DataLoader, VariableManager, *INVENTORY_NODES)

# Keys of what a worker can hold. Each starts with one of these.
NODE = "node"  # token
ATTRIBUTE = "attribute"  # token, name
ENTRY = "entry"  # token, name of a mapping attribute, key
ENTRY_KEYS = "keys"  # token, name of a mapping attribute
VALUE = "value"  # serial number

Key = Tuple[Any, ...]

# Attributes that grow with the play or the inventory, and that few tasks read.
DEFERRED: Dict[type, Tuple[str, ...]] = {
    Block: ("_ds",),
    Play: ("_ds",),
    Role: ("_had_task_run", "_completed"),
    Handler: ("notified_hosts",),
    VariableManager: ("_extra_vars",),
}
# A job's own host is a copy without these, since its worker empties them.
DEFERRED_OF_JOB_HOST = ("vars", "groups")
# Travels apart from its group, which is sent again for each epoch.
GROUP_VARS = "vars"

FACT_CACHE = "_fact_cache"
FACT_STORES = (FACT_CACHE, "_nonpersistent_fact_cache", "_vars_cache")
FILE_STORE = "_FILE_CACHE"
STORES: Dict[type, Tuple[str, ...]] = {VariableManager: FACT_STORES[1:], DataLoader: (FILE_STORE,)}

# What results change, and so is good for one job only.
SHORT_LIVED = frozenset((*FACT_STORES, "_had_task_run", "_completed", "notified_hosts"))

REACH = Reach(
    lambda cls: issubclass(cls, (FieldAttributeBase, VaultLib, VaultSecret, CLIArgs)) and not issubclass(cls, NODES)
)


def identities(variables: Any) -> List[Tuple[Any, int]]:
    """Tells a worker which of a task's lists and dictionaries are the very ones that `hostvars` reaches too."""
    items = list(variables.items()) if isinstance(variables, dict) else ()
    return [(name, id(value)) for name, value in items if isinstance(value, (list, dict))]
