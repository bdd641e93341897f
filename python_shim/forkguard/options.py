"""forkguard's options, as `ansible-doc` shows them and as the shim reads them."""

import math
from typing import Any, Dict

from ansible import constants

from . import GuardError

MODES = ("auto", "spawn", "watch")
LIMITS = ("notice_after", "leak_grace", "deadline")
_SECTION = "forkguard"


def _option(name: str, default: Any, description: str, **more: Any) -> Dict[str, Any]:
    option = dict(more, default=default, description=description)
    option.update(ini=[{"section": _SECTION, "key": name}], env=[{"name": "FORKGUARD_" + name.upper()}])
    if name in LIMITS:
        option.update(type="float", vars=[{"name": "forkguard_" + name}])
    return option


DEFINITIONS = {
    "mode": _option(
        "mode",
        "auto",
        "In C(spawn) the sidecar starts the workers. In C(watch) Ansible forks them and the sidecar watches. "
        "C(auto) spawns, and watches any task that it cannot spawn faithfully.",
        type="str",
        choices=list(MODES),
    ),
    "notice_after": _option(
        "notice_after", 60, "Seconds before a slow task is explained on standard error. 0 means never."
    ),
    "leak_grace": _option(
        "leak_grace",
        60,
        "Seconds that an idle orphan may hold a finished command's output before the task fails. 0 means never.",
    ),
    "deadline": _option("deadline", 0, "Seconds after which a task fails, whatever it is waiting on. 0 means never."),
}


class Options:
    def __init__(self) -> None:
        _reject_unknown_keys()
        # Untyped, because Ansible's own errors for a wrong type or choice differ by version and name no remedy.
        sources = {name: {"ini": option["ini"], "env": option["env"]} for name, option in DEFINITIONS.items()}
        constants.config.initialize_plugin_configuration_definitions("callback", _SECTION, sources)
        self.mode, source = _read("mode")
        if self.mode not in MODES:
            raise GuardError("%s is %r; set it to auto, spawn or watch" % (source, self.mode))
        self.limits = {name: seconds(*_read(name)) for name in LIMITS}


def seconds(value: Any, source: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not 0 <= number < math.inf:
        raise GuardError("%s is %r; set it to a number of seconds, or 0 for never" % (source, value))
    return number


def _read(name: str) -> Any:
    value, origin = constants.config.get_config_value_and_origin(name, plugin_type="callback", plugin_name=_SECTION)
    text = "" if value is None else str(value).strip().strip("\"'").lower()
    source = (
        "FORKGUARD_" + name.upper() if str(origin).startswith("env") else "%s in [%s] of %s" % (name, _SECTION, origin)
    )
    return text or DEFINITIONS[name]["default"], source


def _reject_unknown_keys() -> None:
    parser = constants.config._parsers.get(constants.CONFIG_FILE)
    if parser is not None and parser.has_section(_SECTION):
        for key in sorted(set(parser.options(_SECTION)) - set(parser.defaults()) - set(DEFINITIONS)):
            raise GuardError(
                "[%s] of %s has an unknown option %r; the options are %s"
                % (_SECTION, constants.CONFIG_FILE, key, ", ".join(DEFINITIONS))
            )
