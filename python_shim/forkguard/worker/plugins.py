"""Follows the plugins that a task loads, and stops it at the gate for any that is not a reusable built-in."""

import functools
import importlib
import importlib.util
import sys
import types
from typing import Any, Callable, Dict, Optional, Set, Tuple

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins import get_plugin_class
from ansible.plugins import loader as plugin_loader

from .. import patching
from ..compat.running import ADAPTER
from ..state.imported import FUNCTION_TABLES, IMPORTED
from ..thirdparty import builtin, origin, reach
from .core_state import CoreState
from .gate import Gate

Preload = Tuple[str, str, str, str]  # module name, path, loader, plugin name


class Plugins:
    def __init__(self, gate: Gate, on_import: Callable[[str], None]) -> None:
        self.core_state = CoreState()
        self.has_imported_functions = False  # a third-party file of filters or tests, whether or not one was called
        self.on_loaded: Callable[..., None] = lambda *preloads: None
        self._gate = gate
        self._on_import = on_import
        self._loader_names = {id(loader): name for name, loader in plugin_loader.get_all_plugin_loaders()}
        self._loaded: Set[Any] = set()
        patching.wrap(plugin_loader.PluginLoader, "_load_module_source", patching.SPAWN)(self._load_source)
        patching.wrap(plugin_loader.PluginLoader, "_load_config_defs", patching.SPAWN)(self._load_options)
        patching.wrap(plugin_loader.PluginLoader, "_update_object", patching.SPAWN)(self._note_instance)

    def preload(self, name: str, path: str, loader_name: str, plugin_name: str) -> None:
        if path and IMPORTED.plugin_files.get(name, path) != path:
            return
        if not path or name.startswith("ansible_collections."):
            importlib.import_module(name.rpartition(".")[0] if path else name)
        if path and origin.file_of(sys.modules.get(name)) != path:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        if loader_name:
            getattr(plugin_loader, loader_name)._load_config_defs(plugin_name, sys.modules[name], path)
        if path:
            self._note_builtin(sys.modules[name])

    def _load_source(self, stock: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        name, path, load = ADAPTER.module_source(stock, loader, *args, **kwargs)
        path, kind = _as_a_fork_would_load(name, path), _kind(loader)
        # Ansible imports every such file that is not in a collection, whichever function it is after.
        if kind in FUNCTION_TABLES and origin.is_foreign(path) and name.startswith(loader.package):
            if self._gate.terms.may_fork and IMPORTED.functions.get(path):
                return self._stand_in(name, path, kind)
            self.has_imported_functions = True
            return self._watch_functions(load(path), kind)
        if not builtin.is_reusable(kind, path):
            self._gate.meet("%s %s" % (kind, builtin.short_name(path)))
        module = load(path)
        if kind in FUNCTION_TABLES and origin.is_foreign(path):
            self._watch_functions(module, kind)
        elif builtin.is_reusable(kind, path) or not origin.is_foreign(path) and name in IMPORTED.names:
            self._note_builtin(module)
        return module

    def _load_options(self, stock: Any, loader: Any, name: str, module: Any, path: str) -> None:
        defined = constants.config._plugins.setdefault(get_plugin_class(loader.class_name), {})
        if origin.is_foreign(origin.file_of(module)) and self._is_new(module, name):
            defined.pop(name, None)  # they may be those of a built-in that an earlier task used
        stock(loader, name, module, path)
        if (module.__name__, "") in self._loaded and self._is_new(module, name):
            self.on_loaded((module.__name__, module.__file__, self._loader_names.get(id(loader), ""), name))
            self.core_state.keep_defaults(defined.get(name, {}))

    def _note_instance(self, stock: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        stock(loader, *args, **kwargs)
        gate, plugin, kind = self._gate, kwargs["obj"] if "obj" in kwargs else args[0], _kind(loader)
        # From 2.15 Ansible comes here before a plugin's constructor too.
        if kind not in builtin.WITHOUT_EFFECT or "_templar" not in vars(plugin):
            return
        name = builtin.short_name(plugin._original_path)
        if name in builtin.WITHOUT_EFFECT[kind] and not origin.is_foreign(plugin._original_path):
            gate.action = plugin if kind == "action" else gate.action
            return
        if gate.terms.is_open and not gate.had_effect:
            reason = "a template that calls lookup %s" % name if kind == "lookup" else _needed_by_delegate(plugin)
            if reason:
                gate.hand_back(reason)
        gate.note_effect()

    def _note_builtin(self, module: Any) -> None:
        if not self._is_new(module, ""):
            return
        self.on_loaded((module.__name__, module.__file__, "", ""))
        # The vars plugin's lists of files follow the controller's.
        if ".plugins.vars." not in module.__name__:
            self.core_state.keep_plugin(module)
        self._on_import(module.__name__)

    def _is_new(self, module: Any, plugin_name: str) -> bool:
        known = len(self._loaded)
        self._loaded.add((module.__name__, plugin_name and (plugin_name, module.__file__)))
        return len(self._loaded) > known

    def _stand_in(self, name: str, path: str, kind: str) -> Any:
        """The controller has imported this file, so only a fork may run any of it."""

        def missing(*args: Any, **kwargs: Any) -> Any:
            raise AnsibleError("forkguard: %s is needed too late to fork; set forkguard_mode to watch here" % path)

        class_name, table = FUNCTION_TABLES[kind]
        module = types.ModuleType(name)
        functions = dict.fromkeys(IMPORTED.functions[path], missing)
        vars(module).update({"__file__": path, class_name: type(class_name, (), {table: lambda _: functions})})
        return self._watch_functions(module, kind)

    def _watch_functions(self, module: Any, kind: str) -> Any:
        class_name, table_name = FUNCTION_TABLES[kind]
        cls = vars(module).get(class_name)
        if hasattr(cls, table_name) and not hasattr(getattr(cls, table_name), "is_watched"):
            table = next(vars(base)[table_name] for base in cls.__mro__ if table_name in vars(base))

            def watched(plugin: Any) -> Dict[str, Any]:
                functions = table.__get__(plugin, type(plugin))()
                return {name: self._watched(function, "%s %s" % (kind, name)) for name, function in functions.items()}

            watched.is_watched = True  # type: ignore[attr-defined]
            setattr(cls, table_name, watched)
        return module

    def _watched(self, function: Any, title: str) -> Any:
        @functools.wraps(function)
        def meeting(*args: Any, **kwargs: Any) -> Any:
            self._gate.meet(title)
            self._gate.note_effect()
            return function(*args, **kwargs)

        return meeting if callable(function) else function


def _kind(loader: Any) -> str:
    return str(loader.package.rpartition(".")[2])


def _needed_by_delegate(action: Any) -> Optional[str]:
    """The last moment to look: the controller has not seen that host's variables."""
    reader = reach.Reader()
    for variables in action._templar.available_variables.get("ansible_delegated_vars", {}).values():
        mentions = reader.follow(reach.in_settings(variables), variables)
        return reader.foreign_plugin(mentions) or ("a delegate's hidden template" if reach.hides(mentions) else None)
    return None


def _as_a_fork_would_load(module_name: str, path: str) -> str:
    """The file that this name would stand for in a fork. Another that an earlier task loaded under it is dropped."""
    if not module_name.startswith("ansible.plugins."):
        return path
    path = IMPORTED.plugin_files.get(module_name) or path
    if module_name in sys.modules and origin.file_of(sys.modules[module_name]) != path:
        del sys.modules[module_name]
    return path
