"""Ansible 2.19 and 2.20: values carry tags, results cross as wire objects, and workers detach."""

import contextlib
import io
import sys
import types
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from ansible._internal._datatag._tags import TrustedAsTemplate
from ansible._internal._plugins._cache import PluginInterposer
from ansible._internal._templating._engine import TemplateEngine
from ansible._internal._templating._jinja_bits import _TemplateCompileContext
from ansible.executor import task_result
from ansible.module_utils._internal import _messages
from ansible.parsing.vault import VaultSecretsContext
from ansible.plugins.loader import get_plugin_loader_namespace, init_plugin_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.vars import manager

from .. import patching
from ..speed import facts
from . import masked_errors, quick_tags
from .adapter import Adapter, Setting


class From2_19(Adapter):
    detaches = True
    imported_by_tasks = (
        "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
        "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
        "ansible.module_utils.compat.paramiko",
        "ansible.utils.ssh_functions",
    )

    def __init__(self) -> None:
        self._detached = False

    def result_in(self, message: Any) -> Optional[Any]:
        return getattr(message, "return_data", None)

    def template(self, value: Any, loader: Any, variables: Dict[str, Any]) -> Any:
        return TemplateEngine(loader=loader, variables=variables).template(value)

    def send_failure(self, queue: Any, worker: Any, task: Any, result: Dict[str, Any]) -> None:
        data = dict(result, exception=error_summary(result.get("exception", result["msg"])))
        queue.send_task_result(
            task_result._RawTaskResult(host=worker._host, task=task, return_data=data, task_fields=task.dump_attrs())
        )

    def plugin_loaders(self) -> Any:
        return get_plugin_loader_namespace()

    def cache_plugin(self, cache: Any) -> Tuple[Any, str]:
        if type(cache) is PluginInterposer:
            return cache.__wrapped__, cache._get_wrapped_key_prefix()
        return cache, ""

    def mirror(self, variables: Dict[str, Any]) -> Any:
        deprecation = getattr(manager, "_DEPRECATE_VARS", None)
        if deprecation is None:
            return variables
        mirror = deprecation.tag({})
        for name, value in variables.items():
            mirror[name] = deprecation.tag(mirror if name == "vars" else value)
        return mirror

    def unsendable_message(self, text: str) -> str:
        return "Task result omitted due to queue send failure: %s" % text

    def promote_fact(self, value: Any) -> Any:
        return manager._deprecate_top_level_fact(value)

    def install_speed_patches(self) -> None:
        patching.replace(PluginInterposer, "get", _get_facts, patching.SPEED)
        quick_tags.install()

    def warm_up(self) -> None:
        self.template(TrustedAsTemplate().tag("{{ 0 }}"), None, {})

    def reducers(self) -> Dict[type, Any]:
        return quick_tags.reducers()

    def compile_options(self) -> Any:
        context = _TemplateCompileContext.current(optional=True)
        return context and context.escape_backslashes

    def settings(self) -> List[Setting]:
        return [("vault", _vault_secrets, _set_vault_secrets)]

    def collection_finder(self) -> Any:
        if not AnsibleCollectionConfig.collection_finder:
            init_plugin_loader()
        return AnsibleCollectionConfig.collection_finder

    def default_collection(self) -> Tuple[Any, str]:
        return AnsibleCollectionConfig, "_default_collection"

    def reveal_exceptions(self, report: Callable[[str, str], None]) -> None:
        from ansible._internal._errors import _error_utils

        masked_errors.from_plugins(_error_utils, "result_dict_from_exception", report)
        masked_errors.from_modules(lambda result: result.get("exception"), report)

    @contextlib.contextmanager
    def streams_for(self, worker: Any) -> Iterator[None]:
        if self._detached:
            # A process can start a session only once.
            worker._detach = _capture_output
        self._detached = True
        yield


def _get_facts(cache: Any, key: str) -> Any:
    stored = cache.__wrapped__.get(cache._get_key(key))
    return facts.DECODED.get(key, stored[cache._PAYLOAD_KEY], lambda: cache._decode(stored))


def _capture_output() -> None:
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()


def error_summary(message: str) -> Any:
    return _messages.ErrorSummary(event=_messages.Event(msg=message))


def _vault_secrets() -> Any:
    context = VaultSecretsContext.current(optional=True)
    return context and list(context.secrets)


def _set_vault_secrets(secrets: Any) -> None:
    VaultSecretsContext._current = None if secrets is None else types.SimpleNamespace(secrets=secrets)
