"""Notes what a task would remove at its end, so that the sidecar can if the task never gets there.

Decrypted vault files, rendered templates, a module's arguments and ssh's password are all kept so.
"""

import os
import tempfile
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from .. import patching
from ..breadcrumbs import Breadcrumbs
from ..compat.versions import SSH_PASSWORD_IS_IN_SHARED_MEMORY


def record(breadcrumbs: Breadcrumbs) -> None:
    def note(path: Any) -> None:
        breadcrumbs.write("scratch " + os.fsencode(os.path.abspath(path)).hex())

    def in_ansibles_folder(stock: Any, *args: Any, **kwargs: Any) -> Any:
        """Elsewhere, such a file may be what the task is for."""
        made = stock(*args, **kwargs)
        path = os.fsdecode(made[1] if isinstance(made, tuple) else made)
        if os.path.dirname(path) == constants.DEFAULT_LOCAL_TMP:
            note(path)
        return made

    def self_removing(stock: Any, *args: Any, **kwargs: Any) -> Any:
        made = stock(*args, **kwargs)
        if kwargs.get("delete", True):
            note((made or args[0]).name)
        return made

    def on_local_target(stock: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        path = stock(action, *args, **kwargs)
        if action._connection.transport == "local" and not action._task.async_val:
            if action._should_remove_tmp_path(path):
                note(path)
        return path

    def shared_memory(stock: Any, name: str, flags: int, *args: Any, **kwargs: Any) -> Any:
        descriptor = stock(name, flags, *args, **kwargs)
        if flags & os.O_EXCL and name.startswith("/psm_"):  # Python chose the name
            note("/dev/shm" + name)
        return descriptor

    for owner, name, noting in [
        (tempfile, "mkstemp", in_ansibles_folder),
        (tempfile, "mkdtemp", in_ansibles_folder),
        (tempfile, "NamedTemporaryFile", self_removing),
        (tempfile.TemporaryDirectory, "__init__", self_removing),
        (ActionBase, "_make_tmp_path", on_local_target),
    ]:
        patching.wrap(owner, name, patching.EXPLAIN)(noting)
    # Otherwise a fork would load a library that stock Ansible does not, and could hang on the loader's lock.
    if SSH_PASSWORD_IS_IN_SHARED_MEMORY:
        patching.wrap(__import__("_posixshmem"), "shm_open", patching.EXPLAIN)(shared_memory)
