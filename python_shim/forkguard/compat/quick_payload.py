"""Most of a module's payload is the same for every host, and most of its library code the same for every module."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
from typing import Any

from ansible import constants
from ansible._internal._datatag._tags import Origin
from ansible.executor import module_common

from .. import patching
from ..thirdparty import origin

# `copy` and its kin take turns with three modules.
_MOST_ARCHIVES = 4


class _Base64(str):
    """Ansible writes the archive into the payload with `repr`, which would examine each of its characters."""

    def __repr__(self) -> str:
        return "'" + self + "'"


def install() -> None:
    @patching.wrap(patching.target(module_common, "_CachedModule"), "load", patching.SPEED)
    def load(stock: Any, path: str) -> Any:
        status = os.stat(path)
        return _load(stock, path, status.st_ino, status.st_mtime_ns)

    patching.wrap(module_common.ModuleDepFinder, "__init__", patching.SPEED)(_find_imports)


@functools.lru_cache(maxsize=_MOST_ARCHIVES)
def _load(stock: Any, path: str, *version: int) -> Any:
    archive = stock(path)
    return dataclasses.replace(archive, zip_data=_Base64(archive.zip_data, "ascii"))


def _find_imports(stock: Any, finder: Any, *args: Any, **options: Any) -> None:
    """Any worker may be the next to build a module, so what a file imports is kept beside Ansible's own archives."""
    name, source = args if len(args) == 2 and type(finder) is module_common.ModuleDepFinder else ("", b"")
    path = getattr(Origin.get_tag(source), "path", None)
    # A module's own syntax tree is needed too, and other people's code may warn when it is parsed.
    if not name.startswith("ansible.module_utils.") or not path or origin.is_foreign(path):
        stock(finder, *args, **options)
        return
    digest = hashlib.sha256(repr((name, options)).encode() + source).hexdigest()
    kept = os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache", "forkguard-" + digest)
    try:
        with open(kept, "rb") as reading:
            finder.submodules, finder.optional_imports, finder.embeds = pickle.load(reading)
    except (OSError, EOFError, pickle.UnpicklingError):  # another worker may still be writing it
        stock(finder, *args, **options)
        if not finder.embeds:
            with contextlib.suppress(OSError), open(kept, "xb") as writing:
                pickle.dump((finder.submodules, finder.optional_imports, finder.embeds), writing)
