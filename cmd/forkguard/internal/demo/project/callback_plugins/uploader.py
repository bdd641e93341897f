"""Uploads the audit log on a thread, just as web3's first task is about to start."""

import os
import sys
import threading

from ansible.plugins.callback import CallbackBase

sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "uploader"

    def v2_runner_on_start(self, host, task):
        if (host.name, task.name) == ("web3", "Log the start"):
            import audit_log

            uploading = threading.Event()
            threading.Thread(target=audit_log.upload, args=(uploading,), daemon=True).start()
            uploading.wait()
