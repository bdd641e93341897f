import multiprocessing

from ansible.plugins.action import ActionBase

# The controller imports action plugins before it forks, so all workers share these.
COUNTER = multiprocessing.Value("i", 0)


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with COUNTER.get_lock():
            COUNTER.value += 1
            return {"id": COUNTER.value}
