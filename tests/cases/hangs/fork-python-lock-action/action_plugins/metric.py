import os
import sys

from ansible.plugins.action import ActionBase

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "lib"))
import metrics_client


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return {"value": metrics_client.read("load")}
