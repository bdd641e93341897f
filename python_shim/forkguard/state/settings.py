"""The state of the controller's process and of Ansible's modules that a fork would have copied."""

import importlib
import locale
import os
import pickle
import resource
import signal
import sys
from typing import Any, Callable, Dict, List, Tuple

from ansible import constants, context
from ansible.utils import color
from ansible.utils.display import Display

from .. import patching
from ..compat import mitogen
from ..compat.adapter import Setting
from ..compat.running import ADAPTER
from ..compat.versions import HAS_ROUTING
from . import CARRIED_SIGNALS, graph, imported, plugin_paths, vars_folders
from .fingerprint import Fingerprint
from .pickling import Packer
from .sender import Pickled

_DISPLAY_OPTIONS = ("verbosity", "log_verbosity", "columns")
_LIMITS = sorted(number for name, number in vars(resource).items() if name.startswith("RLIMIT_"))


class _Umask:
    """Reading the mask means setting it, so set it to what it most likely is: other threads create files."""

    def __init__(self) -> None:
        self._last = 0o077

    def __call__(self) -> int:
        current = os.umask(self._last)
        if current != self._last:
            os.umask(current)
            self._last = current
        return current


read_umask = _Umask()


def environment() -> Any:
    return os.environ._data.copy()  # type: ignore[attr-defined]


def working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def _set_environment(variables: Dict[bytes, bytes]) -> None:
    for name in set(os.environb) - set(variables):
        del os.environb[name]
    os.environb.update(variables)


def _process() -> Tuple[Any, ...]:
    return (
        working_directory(),
        read_umask(),
        sys.path[:],
        sys.argv[:],
        sys.getrecursionlimit(),
        locale.setlocale(locale.LC_ALL),
    )


def _set_process(value: Tuple[Any, ...]) -> None:
    directory, umask, sys.path[:], sys.argv[:], recursion_limit, locale_name = value
    if os.path.isdir(directory):
        os.chdir(directory)
    os.umask(umask)
    sys.setrecursionlimit(recursion_limit)
    locale.setlocale(locale.LC_ALL, locale_name)


def _set_limits(limits: List[Tuple[int, int]]) -> None:
    for which, limit in zip(_LIMITS, limits):
        if resource.getrlimit(which) != limit:
            resource.setrlimit(which, limit)


# Applied by each worker at its start: the template has its own needs.
IGNORED_SIGNALS: Dict[int, bool] = {}


def _ignored_signals() -> Dict[int, bool]:
    return {int(number): signal.getsignal(number) == signal.SIG_IGN for number in CARRIED_SIGNALS}


def _display() -> Tuple[Any, ...]:
    options = vars(Display())
    return color.ANSIBLE_COLOR, {name: options[name] for name in _DISPLAY_OPTIONS if name in options}


def _set_display(value: Tuple[Any, ...]) -> None:
    color.ANSIBLE_COLOR, options = value
    vars(Display()).update(options)


def _unreported() -> Tuple[Any, ...]:
    """What is wrong with the configuration. A worker finds the same as it starts, and would report it again."""
    return constants.config.DEPRECATED[:], constants.config.WARNINGS.copy()


def _set_unreported(value: Tuple[Any, ...]) -> None:
    constants.config.DEPRECATED[:], warnings = value
    constants.config.WARNINGS.clear()
    constants.config.WARNINGS.update(warnings)


def _set_arguments(arguments: Any) -> None:
    context.CLIARGS = arguments


def _collections() -> Tuple[Any, ...]:
    finder = ADAPTER.collection_finder()
    return finder._n_configured_paths[:], finder._n_playbook_paths[:], getattr(*ADAPTER.default_collection())


def _set_collections(value: Tuple[Any, ...]) -> None:
    finder = ADAPTER.collection_finder()
    finder._n_configured_paths, playbook_paths, default = value
    finder._n_cached_collection_qualified_paths = None
    finder.set_playbook_paths([os.path.dirname(path) for path in playbook_paths])
    owner, name = ADAPTER.default_collection()
    setattr(owner, name, default)


def _builtin_routing() -> Any:
    return HAS_ROUTING and importlib.import_module("ansible_collections.ansible.builtin")._collection_meta


def _set_builtin_routing(routing: Any) -> None:
    """Parsing this table again would be a fifth of a small run."""
    if routing:
        finder = importlib.import_module("ansible.utils.collection_loader._collection_finder")

        @patching.wrap(finder, "_meta_yml_to_dict", patching.SPEED)
        def parse(stock: Any, text: Any, place: Any) -> Any:
            return routing if place[0] == "ansible.builtin" else stock(text, place)


def _constants() -> Dict[str, Any]:
    return {name: value for name, value in vars(constants).items() if name.isupper() and not callable(value)}


class _WhenChanged:
    """Reads a large value again only when something inside its source has changed."""

    def __init__(self, source: Callable[[], Any], read: Callable[[], Any]) -> None:
        self._source, self._read = source, read
        self._seen: Any = None
        self._fingerprint: Any = None
        self._blob = b""

    def __call__(self) -> bytes:
        source = self._source()
        if source is not self._seen or not self._fingerprint.holds():
            self._seen, self._fingerprint = source, Fingerprint((source,), graph.REACH)
            self._blob = pickle.dumps(self._read(), pickle.HIGHEST_PROTOCOL)
        return self._blob


def _once(read: Callable[[], Any]) -> Callable[[], Any]:
    values: List[Any] = []

    def first() -> Any:
        if not values:
            values.append(read())
        return values[0]

    return first


# In the order that a worker applies them.
SETTINGS: List[Setting] = [
    ("imports", imported.ImportsReader(), imported.IMPORTED.take),
    ("environment", environment, _set_environment),
    ("process", _process, _set_process),
    ("limits", lambda: list(map(resource.getrlimit, _LIMITS)), _set_limits),
    ("signals", _ignored_signals, IGNORED_SIGNALS.update),
    (
        "constants",
        _WhenChanged(lambda: vars(constants), _constants),
        lambda blob: vars(constants).update(pickle.loads(blob)),
    ),
    (
        "arguments",
        _WhenChanged(lambda: context.CLIARGS, lambda: context.CLIARGS),
        lambda blob: _set_arguments(pickle.loads(blob)),
    ),
    ("display", _display, _set_display),
    ("unreported", _unreported, _set_unreported),
    ("routing", _once(_builtin_routing), _set_builtin_routing),
    ("collections", _collections, _set_collections),
    ("plugin paths", plugin_paths.PathsReader(), plugin_paths.set_paths),
    ("vars files", vars_folders.listing, vars_folders.set_listing),
    *ADAPTER.settings(),
    ("mitogen", mitogen.read_state, mitogen.set_state),
]


class SettingsReader:
    """In the controller. Gives the same tuple for as long as nothing changes."""

    def __init__(self, packer: Packer, **more: Callable[[], Any]) -> None:
        self._packer = packer
        self._readers = [*more.items(), *((name, read) for name, read, _ in SETTINGS)]
        self._values: List[Any] = [self] * len(self._readers)
        self._display = Display()
        self._signs: Any = None
        self.current: Tuple[Pickled, ...] = ()

    def read(self, thoroughly: bool = True) -> Tuple[Pickled, ...]:
        """Between the hosts of one task, Ansible itself changes only the things that `signs` counts."""
        signs = (
            [len(loader._extra_dirs) for loader in plugin_paths.LOADERS],
            len(self._display._warns),
            len(self._display._deprecations),
            len(sys.modules),
            ADAPTER.secret_count(),
        )
        if not thoroughly and signs == self._signs:
            return self.current
        self._signs = signs
        values = [read() for _, read in self._readers]
        if values != self._values:
            self.current = tuple(
                self.current[index] if value == self._values[index] else Pickled((name,), self._packer.dumps(value))
                for index, ((name, _), value) in enumerate(zip(self._readers, values))
            )
            self._values = values
        return self.current
