"""forkguard's options, as `ansible-doc` shows them and as the shim reads them."""

import math
from typing import Any, Callable, Dict, Tuple

from ansible import constants
from ansible.module_utils.parsing.convert_bool import boolean

from . import GuardError

MODES = ("auto", "spawn", "watch")
_SECTION = "forkguard"


def _option(name: str, default: Any, description: str, **more: Any) -> Dict[str, Any]:
    option = dict(more, default=default, description=description)
    option.update(ini=[{"section": _SECTION, "key": name}], env=[{"name": "FORKGUARD_" + name.upper()}])
    return {"type": "float", "vars": [{"name": "forkguard_" + name}], **option}


DEFINITIONS = {
    "mode": _option(
        "mode",
        "auto",
        "In C(spawn) the sidecar starts the workers. In C(watch) Ansible forks them and the sidecar watches. "
        "C(auto) spawns, and safely forks any task that needs a third-party plugin's state.",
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
    "look_at_target": _option(
        "look_at_target",
        True,
        "Whether to look at a slow task's target, read-only and over the task's own ssh connection.",
        type="bool",
    ),
}


class Options:
    def __init__(self) -> None:
        _reject_unknown_keys()
        # Untyped, because Ansible's own errors for a wrong type or choice differ by version and name no remedy.
        sources = {name: {"ini": option["ini"], "env": option["env"]} for name, option in DEFINITIONS.items()}
        constants.config.initialize_plugin_configuration_definitions("callback", _SECTION, sources)
        self.values = {name: parse(name, *_read(name)) for name in DEFINITIONS}
        self.mode: str = self.values.pop("mode")
        self.limits = as_limits(self.values)
        self.cannot_spawn = ""  # why this Ansible's workers must all be forked


def as_limits(values: Dict[str, Any]) -> Dict[str, Any]:
    """The options that the sidecar acts on, as it knows them."""
    limits = dict(values)
    limits["spare_target"] = not limits.pop("look_at_target")
    return limits


def parse(name: str, value: Any, source: str) -> Any:
    convert, wanted = _PARSERS[DEFINITIONS[name]["type"]]
    try:
        return convert(value)
    except (TypeError, ValueError):
        raise GuardError("%s is %r; set it to %s" % (source, value, wanted)) from None


def _seconds(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError
    return float(value)


_PARSERS: Dict[str, Tuple[Callable[[Any], Any], str]] = {
    "float": (_seconds, "a number of seconds, or 0 for never"),
    "bool": (boolean, "true or false"),
    "str": (lambda value: MODES[MODES.index(str(value).strip().lower())], "auto, spawn or watch"),
}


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
