"""Remembers work that Ansible repeats for every host. Nothing here may change a result."""

import gc

# Python's default collects after every 700 new objects, a small part of one task's variables.
_YOUNG_OBJECTS = 20000


def install(in_workers: bool) -> None:
    from ..compat import ERA
    from . import facts, plugin_search, teardown, templates, vars_files

    if 0 < gc.get_threshold()[0] < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *gc.get_threshold()[1:])
    facts.install()
    plugin_search.install()
    ERA.install_shortcuts()
    if in_workers:
        templates.install(ERA.compile_options)
    else:
        vars_files.install()
        teardown.install()
