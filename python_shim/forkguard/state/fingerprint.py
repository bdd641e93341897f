"""Notices any change inside nested containers, many times faster than pickling them."""

import collections
from itertools import chain
from operator import is_
from typing import Any, Callable, Dict, Iterator, List, Sequence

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
        self._sizes = self._current_sizes()
        self._children = list(self._current_children())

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
                if not (_same(container, saved) and _same(dict.values(container), values)):
                    container.clear()
                    container.update(zip(saved, values))
            elif not _same(container, saved):
                container.clear()
                (container.update if isinstance(container, set) else container.extend)(saved)
            position += size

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


def _same(container: Any, saved: List[Any]) -> bool:
    return len(container) == len(saved) and all(map(is_, container, saved))
