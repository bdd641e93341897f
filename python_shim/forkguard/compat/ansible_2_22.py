"""Ansible 2.22: secrets are masked wherever they appear, and workers dump their stacks on SIGUSR1."""

import contextlib
import os
import tempfile
from typing import Any, FrozenSet, Iterator, List

from ansible import constants
from ansible.module_utils._internal import _debug, _secrets

from . import versions
from .adapter import Setting
from .ansible_2_21 import From2_21

_MASKER = _secrets._secret_masker


class From2_22(From2_21):
    _known: FrozenSet[str] = frozenset()  # in a worker: the controller's secrets
    _stack_folder = ""

    def secret_count(self) -> int:
        return len(_MASKER._secrets)

    def stack_folder(self) -> str:
        folder = versions.stack_folder(constants)
        return folder if os.path.isdir(folder) else tempfile.gettempdir()

    def settings(self) -> List[Setting]:
        return [
            *super().settings(),
            ("secrets", self._read_secrets, self._take_secrets),
            # A fork has this handler from birth. Without it, the signal would end the template or a new worker.
            ("stack folder", self.stack_folder, self._take_stack_folder),
        ]

    def _take_stack_folder(self, folder: str) -> None:
        self._stack_folder = folder
        _debug.register_for_stacktrace(folder)

    def _read_secrets(self) -> FrozenSet[str]:
        if len(self._known) != self.secret_count():  # none is ever dropped
            self._take_secrets(frozenset(_MASKER._secrets))
        return self._known

    def _take_secrets(self, secrets: FrozenSet[str]) -> None:
        self._known = secrets

    @contextlib.contextmanager
    def streams_for(self, worker: Any) -> Iterator[None]:
        _MASKER._new_secret_trackers.clear()
        if not _MASKER._secrets <= self._known:
            vars(_MASKER).update(_matcher=type(_MASKER._matcher)(), _secrets=set(), _forms=set(), _json_forms={})
        _MASKER.register_secret_texts(self._known - _MASKER._secrets)
        worker._stacktrace_dir = self._stack_folder
        with super().streams_for(worker):
            yield
