"""Has `difference` and its kin give the controller's order in a spawned worker.

A set's order follows the process's secret hash seed, which a new process cannot be given.
So the worker notes how it made the set, and the controller makes it again.
"""

import builtins
import operator
from typing import Any, Iterator, List, Tuple

from . import graph
from .shelf import SHELF

Recipe = Tuple[Any, ...]  # (elements,) or (operator, recipe, recipe)


def order_of(recipe: Recipe) -> List[Any]:
    """In the controller."""
    return list(_make(recipe))


def _make(recipe: Recipe) -> Any:
    return builtins.set(recipe[0]) if len(recipe) == 1 else recipe[0](_make(recipe[1]), _make(recipe[2]))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return str.__str__(value) if isinstance(value, str) else value


def _combining(operation: Any) -> Any:
    def combine(left: Any, right: Any) -> Any:
        result = set(())
        result.update(getattr(builtins.set, "__%s__" % operation.__name__.strip("_"))(left, right))
        result.recipe = operation, left.recipe, right.recipe
        return result

    return combine


class set(builtins.set):
    """Takes the built-in's place, and its name, in the module of those filters."""

    def __init__(self, source: Any) -> None:
        elements = list(source)
        super().__init__(elements)
        plain = list(map(_plain, elements))
        # Python sizes a set differently for a dictionary, and the size decides the order.
        self.recipe: Recipe = (dict.fromkeys(plain) if type(source) is dict else plain,)

    __and__, __or__, __sub__, __xor__ = map(_combining, (operator.and_, operator.or_, operator.sub, operator.xor))

    def __iter__(self) -> Iterator[Any]:
        own = {element: element for element in super().__iter__()}
        if len(own) > 1:
            with SHELF.pull((graph.SET_ORDER, self.recipe), 0) as (order, _):
                # One that equals nothing, such as NaN, does not come back.
                return iter([*(own.pop(element) for element in order if element in own), *own])
        return iter(own)

    def __repr__(self) -> str:
        return "{%s}" % ", ".join(map(repr, self)) if self else "set()"

    def __reduce__(self) -> Any:
        return builtins.set, (list(self),)
