"""Finds what plugins have changed in Ansible itself."""

import functools
import sys
import types
from typing import Any, Dict, List, Optional, Tuple

from ansible import constants
from ansible.plugins.loader import get_all_plugin_loaders
from ansible.utils.display import Display

from . import origin
from .plugin_data import class_namespace, is_plain

# Plugins patch these to change what every task does: name resolution, certificates, tracing.
_PLATFORM_MODULES = frozenset("builtins os socket ssl subprocess time json http.client urllib.request yaml".split())
_NOT_SETTINGS = (
    "DOCUMENTATION",
    "EXAMPLES",
    "RETURN",
    "CACHE",
    "FOUND",
    "NAK",
    "CANONICAL_PATHS",
    "_PLUGIN_FILTERS",
    "CLIARGS",
)
# ansible-runner wraps Display to tag the controller's output; it has no part in workers that only forward theirs.
_CONTROLLER_ONLY = ("awx_display.py",) if hasattr(Display, "set_queue") else ()

Place = Tuple[str, str]  # module, and class or ""


class _Namespace:
    def __init__(self, place: Place, contents: Dict[str, Any], is_ansibles: bool) -> None:
        self.place = place
        self.contents = contents
        self.is_ansibles = is_ansibles
        self.seen: Optional[Dict[str, Any]] = None
        self.patch = ""
        self.settings: Dict[str, Any] = {}


class Patches:
    """Code that was put into Ansible rules out spawning. Constants are carried over."""

    def __init__(self) -> None:
        self._modules: Dict[str, Any] = {}
        singletons = [("Display", Display()), ("config", constants.config), *get_all_plugin_loaders()]
        self._namespaces: List[_Namespace] = [_Namespace(("", name), vars(value), True) for name, value in singletons]
        self.patch = ""
        self.settings: Dict[Place, Dict[str, Any]] = {}

    def scan(self) -> None:
        for name, module in list(sys.modules.items()):
            if name not in self._modules:
                self._modules[name] = module
                self._add(name, module)
        changed = [namespace for namespace in self._namespaces if not _unchanged(namespace)]
        for namespace in changed:
            _examine(namespace)
        if changed:
            self.patch = next((namespace.patch for namespace in self._namespaces if namespace.patch), "")
            self.settings = {
                namespace.place: namespace.settings for namespace in self._namespaces if namespace.settings
            }

    def _add(self, name: str, module: Any) -> None:
        package = name.partition(".")[0]
        is_ansibles = package == "ansible" and origin.of_file(origin.file_of(module)) == origin.CORE
        if not (is_ansibles or package == "jinja2" or name in _PLATFORM_MODULES):
            return
        self._namespaces.append(_Namespace((name, ""), vars(module), is_ansibles))
        for attribute, value in list(vars(module).items()):
            if issubclass(type(value), type) and value.__module__ == name and name != "builtins":
                self._namespaces.append(_Namespace((name, attribute), class_namespace(value), is_ansibles))


def _unchanged(namespace: _Namespace) -> bool:
    try:
        return namespace.contents == namespace.seen
    except Exception:  # a changed value's own comparison
        return False


def _examine(namespace: _Namespace) -> None:
    module, owner = namespace.place
    namespace.seen = namespace.contents.copy()
    namespace.patch = ""
    namespace.settings = {}
    for name, value in namespace.seen.items():
        if isinstance(value, (str, bytes, int, float, type(None), tuple, list, set, frozenset, dict)):
            if namespace.is_ansibles and module not in ("", "ansible.constants") and _is_setting(name, value):
                namespace.settings[name] = value
            continue
        path = _defined_in(value)
        author = origin.of_file(path)
        # Ansible's modules import from libraries, so there only a disguise gives a patch away.
        disguised = (
            bool(owner) or str(getattr(value, "__module__", "")).startswith("ansible.")
            if author == origin.LIBRARY
            else False
        )
        if author == origin.PLUGIN or (
            disguised and namespace.is_ansibles and callable(value) and not isinstance(value, type)
        ):
            if not str(path).endswith(_CONTROLLER_ONLY):
                namespace.patch = "%s has patched %s" % (path, ".".join(filter(None, (module, owner, name))))


def _is_setting(name: str, value: Any) -> bool:
    return name.isupper() and not any(word in name for word in _NOT_SETTINGS) and is_plain(value)


def _defined_in(value: Any) -> Optional[str]:
    cls = type(value)
    if cls is types.FunctionType:
        return str(value.__code__.co_filename)
    if issubclass(cls, (classmethod, staticmethod, types.MethodType)):
        return _defined_in(value.__func__)
    if issubclass(cls, property):
        return _defined_in(value.fget)
    if issubclass(cls, (functools.partial, functools.partialmethod)):
        return _defined_in(value.func)
    if issubclass(cls, types.ModuleType):
        return None
    return origin.file_of(sys.modules.get((value if issubclass(cls, type) else cls).__module__))
