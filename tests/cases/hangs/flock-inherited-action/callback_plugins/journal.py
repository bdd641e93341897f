"""Locks a shared file while the victim's worker is forked, and unlocks it by closing it two seconds later."""

import fcntl
import os
import threading

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "journal"

    def v2_runner_on_start(self, host, task):
        if host.name == "victim" and task.name == "Read the journal":
            journal = open(os.path.join(os.environ["CASE_TMP"], "journal-victim"), "a")
            fcntl.flock(journal, fcntl.LOCK_EX)
            threading.Timer(2, journal.close).start()
