"""What the shim asks of each Ansible version."""

import abc
import contextlib
import sys
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional, Tuple

from ansible.executor import task_queue_manager
from ansible.plugins import loader as plugin_loader
from ansible.utils import display
from ansible.utils.display import Display

# The name of a piece of process state, how to read it in the controller, and how to set it in a worker.
Setting = Tuple[str, Callable[[], Any], Callable[[Any], None]]


class Adapter(metaclass=abc.ABCMeta):
    # Whether workers leave the terminal and the standard streams.
    detaches = False
    # Whether Ansible's own folders may hold plugins that later moved to collections.
    bundles_community_plugins = False
    # What nearly every task imports, and the template has not.
    imported_by_tasks: Tuple[str, ...] = ()
    # ansible-runner wraps Display to tag the controller's output, which workers that forward theirs never use.
    harmless_patchers: Tuple[str, ...] = ("awx_display.py",) if hasattr(Display, "set_queue") else ()

    def queue_class(self, transport: type) -> type:
        """Ansible's result queue, with the transport's put and get in place of its pipe."""
        final_queue = task_queue_manager.FinalQueue
        piped = type(transport.__name__, (transport, final_queue.__mro__[1]), {})
        return type(transport.__name__, (final_queue, piped), {"__init__": vars(transport)["__init__"]})

    @abc.abstractmethod
    def result_in(self, message: Any) -> Optional[Any]:
        """The task's result, if that is what this queued message carries."""

    def is_text_to_display(self, message: Any) -> bool:
        # From 2.22 each message is in an envelope.
        return type(getattr(message, "message", message)).__name__ == "DisplaySend"

    def display_lock(self) -> Any:
        """Ansible holds this while it forks, in the versions that have it."""
        return getattr(Display(), "_lock", None)

    def changed_logging(self) -> str:
        """Before 2.14 workers write Ansible's log themselves."""
        if display.logger and not hasattr(Display, "set_queue"):
            if len(display.logger.handlers + display.logger.root.handlers) > 1:
                return "a plugin has added a handler to Ansible's log"
        return ""

    def module_source(self, stock: Any, loader: Any, name: str = "", path: str = "", **named: str) -> Any:
        """From the arguments of `_load_module_source`: the module's name, its file, and how to load any file as it."""
        if named:
            return named["python_module_name"], path, lambda path: stock(loader, path=path, **named)
        full_name = name if name.startswith("ansible_collections.") else "%s.%s" % (loader.package, name)
        return full_name, path, lambda path: stock(loader, name, path)

    def plugin_loaders(self) -> Any:
        """What a worker takes its loaders from."""
        return plugin_loader

    def loaded_functions(self, loader: Any) -> Dict[str, Any]:
        """The filters or tests from outside collections, where the loader keeps a list."""
        return getattr(loader, "_cached_non_collection_wrappers", {})

    def vars_plugin_caches(self, module: Any) -> Dict[str, Any]:
        return {name: vars(module)[name] for name in ("FOUND", "NAK", "CANONICAL_PATHS") if name in vars(module)}

    def forget_task(self) -> None:
        """In a reused worker: drop what Ansible's modules have noted, in the versions that do."""
        ssh: Any = sys.modules.get("ansible.plugins.connection.ssh")
        if getattr(ssh, "SSHPASS_AVAILABLE", None) is False:
            ssh.SSHPASS_AVAILABLE = None  # a later task may install it
        warnings: Any = sys.modules.get("ansible.module_utils.common.warnings")
        if warnings is not None:
            warnings._global_warnings.clear()
            warnings._global_deprecations.clear()

    @abc.abstractmethod
    def cache_plugin(self, cache: Any) -> Tuple[Any, str]:
        """The plugin inside a variable manager's fact cache, and the prefix that its keys get."""

    def fact_cache(self, loaded: Any) -> Any:
        """A variable manager's fact cache, from what the plugin loader gives."""
        return loaded

    def secret_count(self) -> int:
        """How many texts Ansible masks in its output."""
        return 0

    def stack_folder(self) -> str:
        """Where Ansible's processes write their stacks on SIGUSR1, in the versions that do."""
        return ""

    def outcome(self, result: Any) -> str:
        parts = [result, *(item for item in _items(result) if isinstance(item, dict))]
        for outcome in ("unreachable", "failed"):
            if any(part.get(outcome) for part in parts):
                return outcome
        return "skipped" if result.get("skipped") else "changed" if result.get("changed") else "ok"

    def is_censored(self, result: Any) -> bool:
        return any(isinstance(part, dict) and part.get("_ansible_no_log") for part in (result, *_items(result)))

    @abc.abstractmethod
    def template(self, value: Any, loader: Any, variables: Dict[str, Any]) -> Any:
        """Evaluate a keyword or variable."""

    @abc.abstractmethod
    def send_failure(self, queue: Any, worker: Any, task: Any, result: Dict[str, Any]) -> None:
        """Queue a failed result as the worker would have. Nothing in it may be taken for a template."""

    def unsendable_message(self, text: str) -> str:
        """Ansible's own `msg` for a result that cannot be pickled, where it has one: playbooks may test for it."""
        return ""

    def mirrors(self, mirror: Any, task_vars: Mapping[str, Any]) -> bool:
        """Whether `vars` is Ansible's copy of the other variables, which a worker can make for itself."""
        return isinstance(mirror, dict) and "playbook_dir" in mirror and mirror.keys() <= task_vars.keys()

    def mirror(self, variables: Dict[str, Any]) -> Any:
        return variables

    def promote_fact(self, value: Any) -> Any:
        """Mark a fact as Ansible does when it makes it a top-level variable."""
        return value

    def isolation(self, task_vars: Mapping[str, Any]) -> Any:
        """What a worker fixes for good at its first task. Only tasks that agree on it can share one."""
        return None

    def settings(self) -> List[Setting]:
        return []

    @abc.abstractmethod
    def collection_finder(self) -> Any:
        """Ansible's importer of collections, set up if need be."""

    @abc.abstractmethod
    def default_collection(self) -> Tuple[Any, str]:
        """The object and attribute that hold the default collection."""

    def use_kernel_locks(self) -> None:
        """Replace locks that a killed worker would leave held."""

    @abc.abstractmethod
    def reveal_exceptions(self, report: Callable[[str, str], None]) -> None:
        """In a worker: have exceptions that Ansible would show without type or text reported."""

    @contextlib.contextmanager
    def streams_for(self, worker: Any) -> Iterator[None]:
        """In a spawned worker: give one task the standard streams that a fork would have."""
        yield

    def install_speed_patches(self) -> None:
        """Quicken what only this version repeats for every host."""

    def warm_up(self) -> None:
        """Fill caches that every fresh worker would fill for itself. It imports nothing and runs no plugin."""

    def reducers(self) -> Dict[type, Any]:
        """Quicker ways to pickle this version's kinds of text."""
        return {}

    def compile_options(self) -> Any:
        """What decides how a template is compiled, besides its Jinja environment."""
        return None

    def wake_for_requests(self, strategy: Any, wake: Callable[[], None]) -> None:
        """Have `wake` called when a worker asks something of the strategy's own thread."""

    def check_results(self) -> None:
        """On a version newer than any known: raise unless results still have the form that the shim expects."""

    def service_threads(self) -> List[Any]:
        """Threads that Ansible itself keeps in the controller after the last play."""
        return []


def _items(result: Any) -> List[Any]:
    items = result.get("results")
    return items if isinstance(items, list) else []


def exception_line(traceback: str) -> str:
    """The type and message that end a formatted traceback."""
    lines = traceback.splitlines()
    last_frame = max((index for index, line in enumerate(lines) if line.startswith('  File "')), default=0)
    return " ".join(line for line in lines[last_frame:] if not line.startswith(" "))
