"""The one way in, for the callback, the strategies and the `run` hook."""

import os
import sys
from typing import Any

from ansible import constants
from ansible.release import __version__
from ansible.utils.display import Display

from . import GuardError

_guard: Any = None


def activate(every_play: bool) -> None:
    """Guard this controller, or end it: Ansible would turn a callback's exception into a warning and go on."""
    global _guard
    try:
        if _guard is None or _guard.pid != os.getpid():
            _guard = _start()
    except GuardError as error:
        Display().display("forkguard: %s" % error, color=constants.COLOR_ERROR, stderr=True)
        sys.exit(1)
    _guard.every_play |= every_play


def _start() -> Any:
    try:
        from .controller import seam

        return seam.install()
    except GuardError:
        raise
    except Exception as error:
        raise GuardError(
            "cannot work with Ansible %s (%s: %s); upgrade forkguard, or run `forkguard disable`"
            % (__version__, type(error).__name__, error)
        ) from error
