"""Remembers work that Ansible repeats for every host. Nothing here may change a result."""

import contextlib
import functools
import gc
from typing import Callable

from .. import patching

# Python's default collects after every 700 new objects, a small part of one task's variables.
_YOUNG_OBJECTS = 20000


def install_in_controller() -> None:
    from . import teardown, vars_files

    _install(vars_files.install)
    teardown.install()


def install_in_workers(is_spent: Callable[[], bool]) -> None:
    from ..compat.running import ADAPTER
    from . import module_imports, templates

    _install(lambda: templates.install(ADAPTER.compile_options), lambda: module_imports.install(is_spent))


def _install(*own: Callable[[], None]) -> None:
    from ..compat.running import ADAPTER
    from . import facts, plugin_search

    if 0 < gc.get_threshold()[0] < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *gc.get_threshold()[1:])
    # Where this Ansible lacks a target, the run only goes without that cache.
    for group in (facts.install, plugin_search.install, ADAPTER.install_speed_patches, *own):
        patching.all_or_none(group)


@functools.lru_cache(maxsize=None)
def warm_up_for_forks() -> None:
    """Once, in a controller that has these caches. It saves each fork more than watching it costs."""
    from ..compat.running import ADAPTER

    if any(patch.purpose == patching.SPEED for patch in patching.APPLIED):
        with contextlib.suppress(Exception):
            ADAPTER.warm_up()
