"""From 2.19 Ansible shows an escaped exception's text but not its type: a KeyError reads just 'name'."""

import os
import traceback
from typing import Any, Callable, Optional

from ansible.errors import AnsibleError
from ansible.module_utils._internal import _traceback
from ansible.plugins.action import ActionBase
from jinja2 import TemplateError

from .. import patching
from ..thirdparty import origin
from .adapter import exception_line

Report = Callable[[str, str], None]
_PLUGIN_FOLDER = os.path.join("ansible", "plugins", "")
# The first frame of an exception that a module's own code did not catch.
_MODULE_RUNNER = ", in run_module"


def from_plugins(owner: Any, name: str, report: Report) -> None:
    """Wrap the function that turns an exception into a result."""

    @patching.wrap(owner, name, patching.EXPLAIN)
    def reporting(convert: Any, exception: BaseException, *args: Any, **kwargs: Any) -> Any:
        cause: Optional[BaseException] = exception
        while cause is not None and not _escaped_a_plugin(cause):
            cause = cause.__cause__
        if cause is not None:
            report(type(cause).__name__, str(cause))
        return convert(exception, *args, **kwargs)


def _escaped_a_plugin(exception: BaseException) -> bool:
    if not isinstance(exception, Exception) or isinstance(exception, (AnsibleError, TemplateError)):
        return False
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(exception.__traceback__)]
    in_plugin = [_PLUGIN_FOLDER in path or origin.is_foreign(path) for path in files]
    # The first frame is the one that caught it.
    return any(in_plugin) and not in_plugin[0]


def from_modules(error_of: Callable[[Any], Any], report: Report) -> None:
    """Only a module's traceback names the type, so ask for one, and drop it before anything else sees it."""

    @patching.wrap(ActionBase, "_update_module_args", patching.EXPLAIN)
    def asking(update_args: Any, action: Any, module_name: str, module_args: Any, *args: Any, **kwargs: Any) -> Any:
        updated = update_args(action, module_name, module_args, *args, **kwargs)
        # An async job's result is read by a later task, which could not drop it.
        if not action._task.async_val and not _user_wants_tracebacks():
            module_args["_ansible_tracebacks_for"] = [*module_args.get("_ansible_tracebacks_for", ()), "error"]
        return updated

    @patching.wrap(ActionBase, "_parse_returned_data", patching.EXPLAIN)
    def reporting(parse: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        result = parse(action, *args, **kwargs)
        event = getattr(error_of(result), "event", None)
        if event is not None and event.formatted_traceback and not _user_wants_tracebacks():
            lines = event.formatted_traceback.splitlines()
            if any(line.endswith(_MODULE_RUNNER) for line in lines[1:2]):
                report(exception_line(event.formatted_traceback).partition(":")[0], event.msg)
            _drop_tracebacks(event)
        return result


def _user_wants_tracebacks() -> bool:
    return bool(_traceback.is_traceback_enabled(_traceback.TracebackEvent.ERROR))


def _drop_tracebacks(event: Any) -> None:
    object.__setattr__(event, "formatted_traceback", None)
    for related in (*(event.events or ()), *([event.chain.event] if event.chain else [])):
        _drop_tracebacks(related)
