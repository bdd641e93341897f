"""Reads the data that plugins keep in their own and their helpers' modules."""

import ast
import collections
import functools
import gc
import logging
import queue
import threading
import types
from typing import Any, Dict, FrozenSet, Iterator, List, Optional, Set, Tuple

from . import Unfaithful, graph, origin
from .fingerprint import Fingerprint, Reach
from .library import Parcel
from .pickling import Packer, Tokens

WHOLE, PARTS = "whole", "parts"
Carried = Tuple[str, Any]  # a pickle, or the carried parts by pickled key
MODULE_DATA = "module"

_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type, classmethod, staticmethod, property)
# What a worker makes for itself when it imports the module.
_NOT_DATA = (
    *_CODE,
    *_LOCKS,
    threading.Thread,
    threading.Condition,
    threading.local,
    logging.Logger,
    types.MemberDescriptorType,
)
SET_BY_THE_LOADER = frozenset(("_original_path", "_load_name", "_redirected_names", "ansible_aliases", "ansible_name"))
_DOCUMENTATION = frozenset(("DOCUMENTATION", "EXAMPLES", "RETURN", "_abc_impl"))
_SCALARS = (str, bytes, int, float, type(None))
_REACH = Reach(lambda cls: not issubclass(cls, (*graph.NODES, *_NOT_DATA)) and origin.of_class(cls) != origin.CORE)


def data_packer(tokens: Tokens) -> Packer:
    """Locks arrive released, and threads unstarted."""
    packer = Packer(tokens, accepts_plugin_classes=True)
    packer[_LOCKS[0]] = lambda _: (threading.Lock, ())
    packer[_LOCKS[1]] = lambda _: (threading.RLock, ())
    packer[logging.Logger] = lambda logger: (logging.getLogger, (logger.name,))
    for cls in (threading.Condition, threading.local, getattr(queue, "SimpleQueue", threading.local)):
        packer[cls] = lambda value: (type(value), ())
    packer.replace_subclasses(threading.Thread, lambda _: (threading.Thread, ()))
    return packer


class ModuleData:
    """One module's data, pickled again whenever any of it changes."""

    def __init__(self, name: str, module: Any, packer: Packer, needed_whole: bool) -> None:
        self.module = module
        self.path = origin.file_of(module)
        self._name = name
        self._packer = packer
        self._needed_whole = needed_whole
        self._classes: Dict[str, Any] = {}
        self._fingerprint: Optional[Fingerprint] = None
        self._parcel: Optional[Parcel] = None
        self._problem = ""

    def parcel(self) -> Parcel:
        if self._parcel is None or self._fingerprint is None or not self._fingerprint.holds(self._namespaces()):
            self._classes = {
                name: value
                for name, value in list(vars(self.module).items())
                if isinstance(value, type) and value.__module__ == self._name and not hasattr(value, "_member_map_")
            }
            self._fingerprint = Fingerprint(self._namespaces(), _REACH)
            self._parcel = self._pack()
        if self._problem:
            raise Unfaithful(self._problem)
        return self._parcel

    def _namespaces(self) -> List[Dict[str, Any]]:
        module = vars(self.module).copy()
        module.pop("__builtins__", None)
        module.pop("__loader__", None)
        module.pop("__spec__", None)
        namespaces = [module]
        for cls in self._classes.values():
            namespace = class_namespace(cls)
            if "_original_path" in namespace:
                namespace = {name: value for name, value in namespace.items() if name not in SET_BY_THE_LOADER}
            namespaces.append(namespace)
        return namespaces

    def _pack(self) -> Parcel:
        data: Dict[Tuple[str, str], Carried] = {}
        left_out: List[Tuple[str, str]] = []
        for owner, namespace in zip(("", *self._classes), self._namespaces()):
            for name, value in list(namespace.items()):
                if not _is_data(name, value):
                    continue
                try:
                    data[owner, name] = (WHOLE, self._packer.dumps(value))
                except Unfaithful:
                    left_out.append((owner, name))
                    data[owner, name] = self._salvage(value, depth=3)
        if origin.of_file(self.path) == origin.LIBRARY and left_out:
            # A library's private flags may describe the very objects that had to stay.
            data = {place: carried for place, carried in data.items() if _is_public_plain(self.module, *place)}
        self._problem = ""
        if self._needed_whole:
            for place in left_out:
                if place not in _made_at_import(self.path):
                    self._problem = "%s keeps an object that cannot be copied to a worker in %s" % (
                        self.path,
                        ".".join(filter(None, place)),
                    )
        return Parcel(
            (MODULE_DATA, self._name), self._packer.dumps((self.path, hasattr(self.module, "__path__"), data))
        )

    def _salvage(self, value: Any, depth: int) -> Carried:
        """The parts that can be pickled, for the worker to put into the object that its own import made."""
        parts: Dict[bytes, Carried] = {}
        contents = value if isinstance(value, dict) else getattr(value, "__dict__", None)
        for key, part in list(contents.items()) if depth and isinstance(contents, dict) else ():
            if isinstance(key, _SCALARS) and not isinstance(part, _NOT_DATA):
                try:
                    parts[self._packer.dumps(key)] = (WHOLE, self._packer.dumps(part))
                except Unfaithful:
                    parts[self._packer.dumps(key)] = self._salvage(part, depth - 1)
        return PARTS, parts


def class_namespace(cls: type) -> Dict[str, Any]:
    """The dictionary behind a class's read-only view."""
    namespace: Dict[str, Any] = gc.get_referents(vars(cls))[0]
    return namespace


def is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_plain, value)) and all(map(is_plain, value.values()))
    if isinstance(value, (list, tuple, set, frozenset, collections.deque)):
        return all(map(is_plain, value))
    return isinstance(value, _SCALARS)


def _is_public_plain(module: Any, owner: str, name: str) -> bool:
    return not name.startswith("_") and is_plain(vars(vars(module)[owner] if owner else module).get(name, object()))


def _is_data(name: str, value: Any) -> bool:
    if name.startswith("__") and name.endswith("__") or name in _DOCUMENTATION or name.startswith("_abc_"):
        return False
    cls = type(value)
    # A bare object is a sentinel, known by its identity; Ansible's objects are the worker's own.
    is_ansibles = origin.of_class(cls) == origin.CORE and not issubclass(cls, (*graph.NODES, *_SCALARS, dict, list))
    return not (
        issubclass(cls, _NOT_DATA)
        or cls is object
        or hasattr(cls, "__get__")
        or is_ansibles
        or cls.__module__ in ("typing", "__future__")
    )


@functools.lru_cache(maxsize=None)
def _made_at_import(path: str) -> FrozenSet[Tuple[str, str]]:
    """Names that importing the module binds to more than a literal, and that none of its functions binds again."""
    try:
        with open(path, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return frozenset()
    rebound: Set[Tuple[str, str]] = {
        ("", name) for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names
    }
    return frozenset(_bindings(tree, "")) - rebound


def _bindings(parent: ast.AST, owner: str) -> Iterator[Tuple[str, str]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from ((owner, alias.asname or alias.name) for alias in node.names)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            if any(isinstance(part, (ast.Name, ast.Lambda)) for part in ast.walk(node.value)):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                yield from (
                    (owner, name.id) for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)
                )
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield owner, node.name
        else:
            yield from _bindings(node, node.name if isinstance(node, ast.ClassDef) else owner)
