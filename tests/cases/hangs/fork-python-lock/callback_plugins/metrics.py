"""Flushes metrics on a background thread just as the victim's worker is about to be forked."""

import os
import sys
import threading

from ansible.plugins.callback import CallbackBase

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "lib"))
import metrics_client


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "metrics"

    def v2_runner_on_start(self, host, task):
        if host.name == "victim" and task.name == "Read a metric":
            started = threading.Event()
            threading.Thread(target=metrics_client.flush, args=(started,), daemon=True).start()
            started.wait()
