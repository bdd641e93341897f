"""From 2.15 Ansible reads and parses a play's `vars_files` again for every host and task. Reading is enough."""

import os
import sys
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.vars import manager

from .. import patching
from .parsed import Parsed


def install() -> None:
    controller, parsed = os.getpid(), Parsed()

    @patching.wrap(DataLoader, "load", patching.SPEED)
    def load(stock_load: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        # The variable manager comes through load_from_file. Any other caller may count on a copy of its own.
        asker = sys._getframe(2).f_back
        if args or asker is None or asker.f_globals is not vars(manager) or os.getpid() != controller:
            return stock_load(loader, *args, **kwargs)
        source = loader, kwargs, getattr(kwargs["data"], "_ansible_tags_mapping", None)
        return parsed.get(kwargs["file_name"], source, lambda: stock_load(loader, **kwargs))
