"""Has a set that a template makes give the controller's order in a spawned worker.

A set's order follows the process's secret hash seed, which a new process cannot be given.
So the worker notes how it made the set, and the controller makes it again.
"""

import builtins
import collections.abc
import gc
import operator
from typing import Any, Iterator

from jinja2 import Environment
from jinja2.compiler import CodeGenerator
from yaml.constructor import SafeConstructor

from .. import patching
from . import graph
from .shelf import SHELF

_DICT_KEYS, _DICT_ITEMS = type(globals().keys()), type(globals().items())
_SET_MAKING_METHODS = "__and__ __or__ __sub__ __xor__ copy difference intersection symmetric_difference union".split()


class _Call:
    """The controller makes the call by unpickling this."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


class set(builtins.set):
    """Takes the built-in's place, and its name, in the module of `difference` and its kin."""

    def __init__(self, source: Any) -> None:
        source = _rereadable(source)
        super().__init__(source)
        self.recipe = _Call(builtins.set, _recipe(source))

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


def _apply(operation: Any, *operands: Any) -> Any:
    operands = tuple(map(_rereadable, operands))
    result = operation(*operands)
    if type(result) is not builtins.set:
        return result
    ordered = set(())
    ordered.update(result)
    ordered.recipe = _Call(operation, *map(_recipe, operands))
    return ordered


def _method(name: str) -> Any:
    return lambda *operands: _apply(getattr(builtins.set, name), *operands)


for _name in _SET_MAKING_METHODS:
    setattr(set, _name, _method(_name))


def _rereadable(value: Any) -> Any:
    return list(value) if isinstance(value, collections.abc.Iterator) else value


def _recipe(value: Any) -> Any:
    """Python sizes and fills a set differently for each of these kinds, and that decides the order."""
    if isinstance(value, set):
        return value.recipe
    elements = list(map(_plain, value))
    if type(value) is dict:
        return dict.fromkeys(elements)
    if isinstance(value, (_DICT_KEYS, _DICT_ITEMS)):
        is_plain = type(value) is _DICT_KEYS and type(gc.get_referents(value)[0]) is dict
        kind = dict if is_plain else collections.OrderedDict
        return _Call(kind.keys, kind.fromkeys(elements))
    if isinstance(value, collections.abc.MappingView):
        return _Call(collections.abc.KeysView, elements)
    return elements


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return str.__str__(value) if isinstance(value, str) else value


def install() -> None:
    """Besides those filters, sets come from YAML's `!!set` and from Jinja's `a.keys() - b`."""

    @patching.wrap(SafeConstructor, "flatten_mapping", patching.SPAWN)
    def notice_set(stock: Any, constructor: Any, node: Any) -> Any:
        if node.tag == "tag:yaml.org,2002:set":
            SHELF.fork_for_a_set()
        return stock(constructor, node)

    patching.add(Environment, "forkguard_subtract", staticmethod(_subtract), patching.SPAWN)

    @patching.wrap(CodeGenerator, "visit_Sub", patching.SPAWN)
    def write(stock: Any, generator: Any, node: Any, frame: Any) -> None:
        generator.write("environment.forkguard_subtract(")
        generator.visit(node.left, frame)
        generator.write(", ")
        generator.visit(node.right, frame)
        generator.write(")")


def _subtract(left: Any, right: Any) -> Any:
    has_view = isinstance(left, collections.abc.MappingView) or isinstance(right, collections.abc.MappingView)
    return _apply(operator.sub, left, right) if has_view else left - right
