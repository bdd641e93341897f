"""Notices which plugins a task runs: any but Ansible's own make its worker single-use."""

import functools
import importlib
import importlib.util
import sys
from typing import Any, Callable, Dict, List, Set

from ansible import constants
from ansible.plugins import get_plugin_class
from ansible.plugins import loader as plugin_loader

from ..state import origin
from ..state.foreign import Preload
from ..state.plugin_paths import PLUGIN_FILES
from .core_state import CoreState
from .plugin_state import PluginState

_FUNCTION_TABLES = (("FilterModule", "filters"), ("TestModule", "tests"))
# Ansible's other connection plugins drive libraries that keep sessions and threads.
_STATELESS_CONNECTIONS = ("local", "ssh", "mitogen_")


class PluginUse:
    def __init__(self, state: PluginState) -> None:
        self.ran_foreign_code = False
        self.core_state = CoreState()
        self._state = state
        self._loader_names = {id(loader): name for name, loader in plugin_loader.get_all_plugin_loaders()}
        self._loaded: Set[Any] = set()
        self._news: List[Preload] = []

    def install(self) -> None:
        cls = plugin_loader.PluginLoader
        load_source, load_definitions, update = cls._load_module_source, cls._load_config_defs, cls._update_object

        def loading(loader: Any, name: str = "", path: str = "", python_module_name: str = "") -> Any:
            is_legacy = name and not name.startswith("ansible_collections.")
            module_name = python_module_name or ("%s.%s" % (loader.package, name) if is_legacy else name)
            path = _as_a_fork_would_load(module_name, path)
            is_foreign = origin.is_foreign(path)
            if is_foreign:
                self._state.catch_up()
                if isinstance(loader, plugin_loader.Jinja2Loader) and module_name.startswith(loader.package):
                    # The name holds a hash of the path, which differs from the controller's.
                    names = (known for known, file in PLUGIN_FILES.items() if file == path)
                    module_name = next((known for known in names if known.startswith(loader.package)), module_name)
                    name = name and module_name[len(loader.package) + 1 :]
            module = load_source(loader, path=path, **({"name": name} if name else {"python_module_name": module_name}))
            if is_foreign:
                self._state.after_import(module.__name__)
                self._watch_functions(module)
            else:
                self._note_module(module)
            return module

        def defining(loader: Any, name: str, module: Any, path: str) -> None:
            load_definitions(loader, name, module, path)
            if not origin.is_foreign(path) and self._note(module, self._loader_names.get(id(loader), ""), name):
                kind = get_plugin_class(loader.class_name)
                self.core_state.keep_defaults(constants.config._plugins.get(kind, {}).get(name, {}))

        def updating(loader: Any, *args: Any, **kwargs: Any) -> None:
            update(loader, *args, **kwargs)
            plugin = kwargs["obj"] if "obj" in kwargs else args[0]
            if loader is plugin_loader.connection_loader and not isinstance(plugin, type):
                if not plugin._load_name.rpartition(".")[2].startswith(_STATELESS_CONNECTIONS):
                    self.mark()
            # Loading a file of filters runs none of them, and a fragment is only text.
            passive = isinstance(loader, plugin_loader.Jinja2Loader) or loader is plugin_loader.fragment_loader
            if not passive and origin.is_foreign(plugin._original_path):
                self.mark()

        cls._load_module_source, cls._load_config_defs, cls._update_object = loading, defining, updating

    def mark(self) -> None:
        if not self.ran_foreign_code:
            self.ran_foreign_code = True
            self._state.catch_up()

    def begin_task(self) -> None:
        extensions = (
            constants.config.get_config_value("DEFAULT_JINJA2_EXTENSIONS")
            if constants.DEFAULT_JINJA2_EXTENSIONS
            else ""
        )
        names = extensions.split(",") if isinstance(extensions, str) else extensions
        if any(name.strip() and not name.strip().startswith("jinja2.") for name in names):
            self.mark()

    def take_news(self) -> List[Preload]:
        """The built-in plugins that were loaded here since the last call, for the template to load too."""
        news, self._news = self._news, []
        return news

    def preload(self, name: str, path: str, loader_name: str, plugin_name: str) -> None:
        if PLUGIN_FILES.get(name, path) != path:
            return
        if name.startswith("ansible_collections."):
            importlib.import_module(name.rpartition(".")[0])
        if origin.file_of(sys.modules.get(name)) != path:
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
        if not origin.is_foreign(path):
            self._note_module(sys.modules[name])
        self._news.clear()

    def _note_module(self, module: Any) -> None:
        # The vars plugin's lists of files follow the controller's.
        if self._note(module, "", "") and ".plugins.vars." not in module.__name__:
            self.core_state.keep_plugin(module)

    def _note(self, module: Any, loader_name: str, plugin_name: str) -> bool:
        is_new = (module.__name__, plugin_name) not in self._loaded
        if is_new:
            self._loaded.add((module.__name__, plugin_name))
            self._news.append((module.__name__, module.__file__, loader_name, plugin_name))
        return is_new

    def _watch_functions(self, module: Any) -> None:
        for class_name, method_name in _FUNCTION_TABLES:
            cls = vars(module).get(class_name)
            table = getattr(cls, method_name, None)
            if table is not None and not hasattr(table, "forkguard_watched"):
                setattr(cls, method_name, self._watched_table(cls, method_name))

    def _watched_table(self, cls: Any, method_name: str) -> Callable[[Any], Dict[str, Any]]:
        table = next(vars(base)[method_name] for base in cls.__mro__ if method_name in vars(base))

        def watched(plugin: Any) -> Dict[str, Any]:
            functions = table.__get__(plugin, type(plugin))()
            return {
                name: self._watched(function) if callable(function) else function
                for name, function in functions.items()
            }

        watched.forkguard_watched = True  # type: ignore[attr-defined]
        return watched

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def marking(*args: Any, **kwargs: Any) -> Any:
            self.mark()
            return function(*args, **kwargs)

        return marking


def _as_a_fork_would_load(module_name: str, path: str) -> str:
    """The file that this name would stand for in a fork. Another that an earlier task loaded under it is dropped."""
    if not module_name.startswith("ansible.plugins."):
        return path
    path = PLUGIN_FILES.get(module_name) or path
    if module_name in sys.modules and origin.file_of(sys.modules[module_name]) != path:
        del sys.modules[module_name]
    return path
