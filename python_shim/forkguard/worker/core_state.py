"""Undoes what Ansible's own code changes in place, on the assumption that its worker will soon exit.

`gather_facts`, for one, edits the configured list of fact modules.
"""

from typing import Any, Dict, Iterable, List

from ansible import constants

from ..compat.running import ADAPTER
from ..state.fingerprint import CONTAINERS_ONLY, Fingerprint

_SET_BY_THE_LOADER = ("_redirected_names", "ansible_aliases")


class CoreState:
    def __init__(self) -> None:
        self._values: List[Any] = []
        self._fingerprints: List[Fingerprint] = []
        self.keep_defaults(constants.config._base_defs)

    def keep_constants(self) -> None:
        self._keep(value for name, value in vars(constants).items() if name.isupper())

    def keep_defaults(self, definitions: Dict[str, Any]) -> None:
        self._keep(definition.get("default") for definition in definitions.values())

    def keep_plugin(self, module: Any) -> None:
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        for owner in (module, *(cls for cls in classes if cls.__module__ == module.__name__)):
            named = vars(owner).items()
            self._keep(value for name, value in named if not name.startswith("__") and name not in _SET_BY_THE_LOADER)

    def restore(self) -> None:
        for fingerprint in reversed(self._fingerprints):
            if not fingerprint.holds():
                fingerprint.restore()
        if len(self._fingerprints) > 1:
            self._fingerprints = [Fingerprint(self._values, CONTAINERS_ONLY)]
        ADAPTER.forget_task()

    def _keep(self, values: Iterable[Any]) -> None:
        containers = [value for value in values if isinstance(value, (list, dict, set))]
        if containers:
            self._values += containers
            self._fingerprints.append(Fingerprint(containers, CONTAINERS_ONLY))
