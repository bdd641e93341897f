import fcntl
import os

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.path.join(os.environ["CASE_TMP"], "journal-" + task_vars["inventory_hostname"]), "a") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            return {}
