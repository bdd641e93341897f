"""From 2.15 Ansible reads and parses a play's `vars_files` again for every host and task. Reading is enough."""

import os
import sys
from typing import Any, Dict, Tuple

from ansible.parsing.dataloader import DataLoader
from ansible.vars import manager

from .. import patching
from ..state.fingerprint import CONTAINERS_ONLY, Fingerprint

_parsed: Dict[str, Tuple[Any, Any, Fingerprint]] = {}  # by file: what was parsed and how, the result, and its state


def install() -> None:
    controller = os.getpid()

    @patching.wrap(DataLoader, "load", patching.SPEED)
    def load(stock_load: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        # The variable manager comes through load_from_file. Any other caller may count on a copy of its own.
        asker = sys._getframe(2).f_back
        if args or asker is None or asker.f_globals is not vars(manager) or os.getpid() != controller:
            return stock_load(loader, *args, **kwargs)
        name, source = kwargs["file_name"], (loader, kwargs, getattr(kwargs["data"], "_ansible_tags_mapping", None))
        known = _parsed.get(name)
        if known is None or known[0] != source or not known[2].holds():
            value = stock_load(loader, **kwargs)
            known = _parsed[name] = source, value, Fingerprint((value,), CONTAINERS_ONLY)
        return known[1]
