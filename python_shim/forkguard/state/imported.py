"""What the controller has imported, as a worker needs to know it."""

import sys
from typing import Any, Dict, FrozenSet, List, NamedTuple, Optional

from ansible.plugins import loader as plugin_loader

from ..compat.running import ADAPTER
from ..thirdparty import origin

FUNCTION_TABLES = {"filter": ("FilterModule", "filters"), "test": ("TestModule", "tests")}


class Imports(NamedTuple):
    names: FrozenSet[str] = frozenset()
    main_names: FrozenSet[str] = frozenset()
    main_file: Optional[str] = None
    # The file behind each plugin module. Ansible takes the first module of a name for any later one.
    plugin_files: Dict[str, Optional[str]] = {}
    # The names in each third-party file of filters or tests.
    functions: Dict[str, List[str]] = {}


class _Imported:
    """In a worker."""

    names, main_names, main_file, plugin_files, functions = Imports()

    def take(self, imports: Imports) -> None:
        self.names, self.main_names, self.main_file, self.plugin_files, self.functions = imports


IMPORTED = _Imported()


class ImportsReader:
    """In the controller."""

    def __init__(self) -> None:
        self._imports = Imports()

    def __call__(self) -> Imports:
        if len(sys.modules) != len(self._imports.names):
            modules = sys.modules.copy()
            files = {name: origin.file_of(modules[name]) for name in modules if name.startswith("ansible.plugins.")}
            functions = self._imports.functions.copy()
            for name, path in files.items():
                kind = name.split(".")[2]
                if kind in FUNCTION_TABLES and path and origin.is_foreign(path) and path not in functions:
                    functions[path] = _function_names(kind, modules[name], path)
            main = modules["__main__"]
            main_names = frozenset(name for name in vars(main) if not name.startswith("__"))
            self._imports = Imports(frozenset(modules), main_names, origin.file_of(main), files, functions)
        return self._imports


def _function_names(kind: str, module: Any, path: str) -> List[str]:
    loaded = ADAPTER.loaded_functions(getattr(plugin_loader, kind + "_loader"))
    names = [name for name, plugin in loaded.items() if plugin._original_path == path and "." not in name]
    class_name, table = FUNCTION_TABLES[kind]
    try:
        # Before 2.15 Ansible keeps no list, and itself asks the plugin again for every template.
        return names or list(map(str, getattr(getattr(module, class_name)(), table)()))
    except Exception:
        return []
