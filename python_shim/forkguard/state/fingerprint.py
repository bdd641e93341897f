"""Notices any change inside nested containers, many times faster than pickling them."""

import collections
from itertools import chain
from operator import is_
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence

from ..compat.python import FROZENDICT

_LEAF, _DICT, _LIST, _SET, _DEQUE, _FIXED, _FIXED_DICT, _INSTANCE = range(8)
_CONTAINERS = (
    (dict, _DICT),
    (list, _LIST),
    (set, _SET),
    (collections.deque, _DEQUE),
    ((tuple, frozenset), _FIXED),
    (FROZENDICT, _FIXED_DICT),
)
_flatten = chain.from_iterable
# Fewer fingerprints are as quick to check one by one.
_MANY_PARTS = 64


class Reach(Dict[type, int]):
    """How far a fingerprint looks: into all containers, and into instances of some classes."""

    def __init__(self, looks_into: Callable[[type], bool]) -> None:
        super().__init__()
        self._looks_into = looks_into

    def __missing__(self, cls: type) -> int:
        kind = next((kind for base, kind in _CONTAINERS if issubclass(cls, base)), _LEAF)
        if not kind and cls.__dictoffset__ and not issubclass(cls, (str, bytes, int, float, type)):
            kind = _INSTANCE if self._looks_into(cls) else _LEAF
        self[cls] = kind
        return kind


CONTAINERS_ONLY = Reach(lambda cls: False)


class Fingerprint:
    """The identity of everything that some values held at one moment.

    It reads containers through their base classes, since Ansible's lazy ones
    evaluate templates when iterated.
    """

    __slots__ = ("_children", "_deques", "_dicts", "_lists", "_sets", "_sizes")

    def __init__(self, values: Sequence[Any], reach: Reach) -> None:
        self._dicts: List[Any] = []
        self._lists: List[Any] = []
        self._sets: List[Any] = []
        self._deques: List[Any] = []
        seen = set()
        pending = [value for value in values if reach[type(value)]]
        for value in pending:
            if id(value) in seen:
                continue
            seen.add(id(value))
            kind = reach[type(value)]
            if kind == _DICT:
                self._dicts.append(value)
                children = list(dict.values(value))
            elif kind == _LIST:
                self._lists.append(value)
                children = list.copy(value)
            elif kind == _FIXED_DICT:
                children = list(FROZENDICT.values(value))
            elif kind == _INSTANCE:
                children = [object.__getattribute__(value, "__dict__")]
            else:
                if kind != _FIXED:
                    (self._sets if kind == _SET else self._deques).append(value)
                children = list(value)
            pending += [child for child in children if reach[type(child)]]
        self._take()

    @classmethod
    def of_all(cls, parts: Sequence["Fingerprint"]) -> "Fingerprint":
        """Of the containers that the parts cover, as they are now."""
        whole = cls((), CONTAINERS_ONLY)
        for part in parts:
            whole._dicts += part._dicts
            whole._lists += part._lists
            whole._sets += part._sets
            whole._deques += part._deques
        whole._take()
        return whole

    def __bool__(self) -> bool:
        """Whether there is anything that could change."""
        return bool(self._sizes)

    def holds(self, fresh_dicts: Sequence[Any] = ()) -> bool:
        """Whether nothing has changed. Fresh dictionaries stand in for the first values."""
        self._dicts[: len(fresh_dicts)] = fresh_dicts
        try:
            return self._current_sizes() == self._sizes and all(map(is_, self._current_children(), self._children))
        except RuntimeError:  # another thread resized one of them
            return False

    def restore(self) -> None:
        """Undo every change, in place."""
        dict_entries = sum(self._sizes[: len(self._dicts)])
        position = 0
        for index, container in enumerate(chain(self._dicts, self._lists, self._sets, self._deques)):
            size = self._sizes[index]
            if index == len(self._dicts):
                position += dict_entries
            saved = self._children[position : position + size]
            if index < len(self._dicts):
                values = self._children[dict_entries + position : dict_entries + position + size]
                if not (are_identical(container, saved) and are_identical(dict.values(container), values)):
                    container.clear()
                    container.update(zip(saved, values))
            elif not are_identical(container, saved):
                container.clear()
                (container.update if isinstance(container, set) else container.extend)(saved)
            position += size

    def _take(self) -> None:
        self._sizes = self._current_sizes()
        self._children = list(self._current_children())

    def _current_sizes(self) -> List[int]:
        return list(map(len, chain(self._dicts, self._lists, self._sets, self._deques)))

    def _current_children(self) -> Iterator[Any]:
        return _flatten(
            chain(
                map(dict.keys, self._dicts),
                map(dict.values, self._dicts),
                map(list.__iter__, self._lists),
                self._sets,
                self._deques,
            )
        )


class Restorer:
    """Undoes changes. One task's jobs use the same hundreds of values, which are far quicker to check as one."""

    def __init__(self) -> None:
        self._parts: List[Fingerprint] = []
        self._whole: Optional[Fingerprint] = None

    def restore(self, parts: List[Fingerprint]) -> None:
        is_repeat = len(parts) >= _MANY_PARTS and parts == self._parts
        if is_repeat and self._whole is not None and self._whole.holds():
            return
        for part in parts:
            if not part.holds():
                part.restore()
        self._parts, self._whole = parts, Fingerprint.of_all(parts) if is_repeat else None


def are_identical(items: Any, others: Any) -> bool:
    return len(items) == len(others) and all(map(is_, items, others))
