"""The only place that changes other people's code. Each patch has a target, a purpose and an undo."""

import functools
from typing import Any, Callable, Dict, List, NamedTuple

# Purposes.
SEAM = "seam"  # puts workers under the sidecar's watch
SPAWN = "spawn"  # lets a spawned worker behave as a fork would
EXPLAIN = "explain"  # tells the sidecar what a process is doing
SPEED = "speed"  # remembers work that Ansible repeats

_INHERITED: Any = object()


class MissingTarget(Exception):
    """This Ansible lacks what a patch was written for."""


class Patch(NamedTuple):
    owner: Any
    attribute: str
    purpose: str
    stock: Any
    ours: Any

    def undo(self) -> None:
        APPLIED[:] = [patch for patch in APPLIED if patch is not self]
        _REPLACED.pop(id(self.ours), None)
        if self.stock is _INHERITED:
            delattr(self.owner, self.attribute)
        else:
            setattr(self.owner, self.attribute, self.stock)


APPLIED: List[Patch] = []
_REPLACED: Dict[int, Patch] = {}  # by the id of our value


def target(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise MissingTarget("%s has no %s" % (getattr(owner, "__name__", type(owner).__name__), name)) from None


def add(owner: Any, name: str, value: Any, purpose: str) -> Patch:
    """Set an attribute that the owner need not have."""
    patch = Patch(owner, name, purpose, vars(owner).get(name, _INHERITED), value)
    setattr(owner, name, value)
    APPLIED.append(patch)
    _REPLACED[id(value)] = patch
    return patch


def replace(owner: Any, name: str, value: Any, purpose: str) -> Patch:
    target(owner, name)
    return add(owner, name, value, purpose)


def wrap(owner: Any, name: str, purpose: str) -> Callable[[Callable[..., Any]], Patch]:
    """Replace a function or method with the decorated one, which gets the stock one as its first argument."""

    def decorate(replacement: Callable[..., Any]) -> Patch:
        stock = target(owner, name)

        @functools.wraps(stock, updated=() if isinstance(stock, type) else functools.WRAPPER_UPDATES)
        def patched(*args: Any, **kwargs: Any) -> Any:
            return replacement(stock, *args, **kwargs)

        is_bound = isinstance(vars(owner).get(name), (staticmethod, classmethod))
        return add(owner, name, staticmethod(patched) if is_bound else patched, purpose)

    return decorate


def all_or_none(install: Callable[[], Any]) -> str:
    """Apply a group of patches. If a target is missing, undo the others and say which."""
    before = len(APPLIED)
    try:
        install()
    except MissingTarget as missing:
        while len(APPLIED) > before:
            APPLIED[-1].undo()
        return str(missing)
    return ""


def undo_all(purpose: str) -> None:
    """Except where other code has since put its own patch on top."""
    for patch in APPLIED[::-1]:
        if patch.purpose == purpose and vars(patch.owner).get(patch.attribute) is patch.ours:
            patch.undo()


def unpatched(value: Any) -> Any:
    """What stood where this value does, if it is one of our patches."""
    while id(value) in _REPLACED:
        value = _REPLACED[id(value)].stock
    return value
