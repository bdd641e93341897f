"""Remembers something about objects that have neither a hash nor weak references."""

import sys
from typing import Any, Dict, Tuple

_SMALLEST_SWEEP = 64


class ByIdentity:
    """An entry goes some time after all others have dropped its object, and must not refer to that itself."""

    def __init__(self) -> None:
        self._entries: Dict[int, Tuple[Any, Any]] = {}
        self._sweep_at = _SMALLEST_SWEEP

    def get(self, key: Any) -> Any:
        return self._entries.get(id(key), (None, None))[1]

    def put(self, key: Any, value: Any) -> None:
        if len(self._entries) >= self._sweep_at:
            # Two references are the entry's and the argument's.
            self._entries = {number: entry for number, entry in self._entries.items() if sys.getrefcount(entry[0]) > 2}
            self._sweep_at = max(_SMALLEST_SWEEP, 2 * len(self._entries))
        self._entries[id(key)] = (key, value)
