"""Keeps what Ansible would parse again from the same text."""

from typing import Any, Callable, Dict, Tuple

from ..state.fingerprint import CONTAINERS_ONLY, Fingerprint


class Parsed:
    """Each value is kept while its source stays equal and nobody changes it in place."""

    def __init__(self) -> None:
        self._known: Dict[str, Tuple[Any, Any, Fingerprint]] = {}

    def get(self, name: str, source: Any, parse: Callable[[], Any]) -> Any:
        known = self._known.get(name)
        if known is None or known[0] != source or not known[2].holds():
            value = parse()
            known = self._known[name] = source, value, Fingerprint((value,), CONTAINERS_ONLY)
        return known[1]
