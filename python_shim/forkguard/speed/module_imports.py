"""Parses each of the sixty or more files that go into a module's archive once for a run, not once for each module.

Ansible parses them only to find their imports, while all the task's other hosts wait. Any worker may be the one that
builds the next module, so the trees are kept in files.
"""

import ast
import contextlib
import hashlib
import os
import pickle
import re
from typing import Any, Callable

from ansible import constants
from ansible.executor import module_common

from .. import patching

# In a file that holds one of these words, Ansible reads assignments too.
_NEEDS_WHOLE_TREE = re.compile(rb"embed(?!d)|METADATA")
_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")


def install(is_spent: Callable[[], bool]) -> None:
    """A worker is spent once it has shown a warning, which parsing would show again, or has run third-party code."""

    def parse(source: Any, name: str, mode: str, flags: int) -> Any:
        if is_spent() or not isinstance(source, bytes):
            return compile(source, name, mode, flags)
        path = os.path.join(constants.DEFAULT_LOCAL_TMP, "forkguard_imports", hashlib.sha256(source).hexdigest())
        with contextlib.suppress(OSError), open(path, "rb") as kept:
            return pickle.load(kept)
        tree = compile(source, name, mode, flags)
        if not is_spent() and not _NEEDS_WHOLE_TREE.search(source):
            with contextlib.suppress(OSError, RecursionError):
                _prune(tree)
                _keep(pickle.dumps(tree), path)
        return tree

    patching.add(module_common, "compile", parse, patching.SPEED)


def _prune(node: Any) -> bool:
    """Drop the statements that hold no import, and tell whether this one does. Each import stays as deep as it was."""
    blocks = list(filter(None, map(vars(node).get, _BLOCKS)))
    for block in blocks:
        block[:] = filter(_prune, block)
    return any(blocks) or isinstance(node, (ast.Import, ast.ImportFrom))


def _keep(blob: bytes, path: str) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(os.path.dirname(path))
    unfinished = "%s.%d" % (path, os.getpid())
    with open(unfinished, "wb") as file:
        file.write(blob)
    os.replace(unfinished, path)
