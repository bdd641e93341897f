"""Starts the sidecar before the first play, so that it watches the inventory being read and the template has a head
start. Nothing of Ansible is patched and no thread runs until that play, and if none comes, nothing shows."""

import atexit
import contextlib
import os
import re
import signal
import sys
from typing import Any, Optional

from ansible import constants

from .. import GuardError
from ..breadcrumbs import Breadcrumbs
from ..compat.versions import CALLBACKS_SETTING, stack_folder
from ..options import Options
from ..state import CARRIED_SIGNALS
from .sidecar_process import Launcher

_COMMAND = re.compile(r"ansible(-playbook)?(-[\d.]+)?")
_RUNS_NO_PLAY = re.compile(r"-h|--(he|vers|sy|list)[a-z-]*")  # argparse takes any unique beginning


class _Started:
    def __init__(self) -> None:
        options = Options()
        self.pid, self.inherited = os.getpid(), _inherited()
        self.launcher = Launcher(
            options.mode != "watch",
            "--early",
            "--notice-after=%f" % options.limits["notice_after"],
            "--stack-folder=" + stack_folder(constants),
        )
        self.breadcrumbs = Breadcrumbs(self.launcher.home.first)


_started: Optional[_Started] = None
_too_late = False


def start(whatever_the_settings: bool = False) -> None:
    global _started
    command = _COMMAND.fullmatch(os.path.basename(sys.argv[0]))
    if _started or _too_late or not command or "_ARGCOMPLETE" in os.environ:
        return
    if (whatever_the_settings or _is_enabled(bool(command.group(1)))) and not any(
        map(_RUNS_NO_PLAY.fullmatch, sys.argv)
    ):
        # The first play tries again, and says what is wrong.
        with contextlib.suppress(GuardError, OSError):
            _started = _Started()
            atexit.register(_discard)


def launcher(with_template: bool) -> Launcher:
    """The one that started early, if it still fits, or else a new one."""
    global _started, _too_late
    _too_late = True
    if _started and _started.pid == os.getpid():
        _started.breadcrumbs.close()
        early = _started.launcher
        fits = bool(early.template) == with_template and _started.inherited == _inherited()
        if fits and early.process.poll() is None and early.home.is_whole():
            _started = None
            return early
    _discard()
    return Launcher(with_template)


def _inherited() -> Any:
    """What the template has from the controller only by descent, and an inventory plugin may since have changed."""
    ignored = [
        signal.getsignal(number) == signal.SIG_IGN for number in range(1, signal.NSIG) if number not in CARRIED_SIGNALS
    ]
    return os.geteuid(), os.getegid(), os.getgroups(), os.getpgrp(), os.getpriority(os.PRIO_PROCESS, 0), ignored


def _discard() -> None:
    global _started
    started, _started = _started, None
    if started and started.pid == os.getpid():
        started.launcher.abort()


def _is_enabled(is_playbook: bool) -> bool:
    callbacks = getattr(constants, CALLBACKS_SETTING) or ()
    by_callback = "forkguard.core.guard" in callbacks and (is_playbook or constants.DEFAULT_LOAD_CALLBACK_PLUGINS)
    return bool(by_callback) or str(constants.DEFAULT_STRATEGY).startswith("forkguard.core.")
