"""What a spawned worker does when its task turns out to need more than Ansible's reusable code."""

import contextlib
import os
from typing import Any, Callable

from .. import wire


class Gate:
    def __init__(self) -> None:
        self.outbox: Any = None  # None in the template, which runs no task
        self.terms = wire.Terms()
        self.had_effect = False
        self.is_spent = False
        self.action: Any = None
        self.before_foreign_code: Callable[[], None] = lambda: None

    def begin(self, terms: wire.Terms) -> None:
        self.terms, self.had_effect, self.action = terms, False, None

    def note_effect(self) -> None:
        """From now on the task cannot be run again."""
        if self.terms.is_open and not self.had_effect:
            self.outbox.channel.commit()
        self.had_effect = True

    def meet(self, plugin: str) -> None:
        """Before code runs that may use state of the controller's, or leave its own behind."""
        if self.terms.plugins_need_a_fork:
            self.hand_back(plugin)
        if self.outbox is not None and not self.is_spent:
            self.is_spent = True
            self.before_foreign_code()

    def hand_back(self, reason: str, difference: Any = None) -> None:
        """Have the task forked instead, and exit. Returns only if it is too late for that.

        It raises nothing, since a plugin could catch that and go on.
        """
        if self.outbox is None or self.had_effect:
            return
        self.had_effect = True
        with contextlib.suppress(Exception):
            # `template` has made its folder on the target by the time that it renders.
            self.action.cleanup()
            self.action._loader.cleanup_all_tmp_files()
        try:
            self.outbox.flush(wire.frame(wire.HANDED_BACK, wire.dumps((reason, difference))))
        finally:
            os._exit(0)
