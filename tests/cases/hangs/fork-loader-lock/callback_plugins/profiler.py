"""Walks the loaded libraries on a background thread just as the victim's worker is about to be forked."""

import ctypes
import threading

from ansible.plugins.callback import CallbackBase


def walk_libraries(started, finish):
    def visit(info, size, data):
        started.set()
        finish.wait(2)
        return 1

    visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    ctypes.CDLL(None).dl_iterate_phdr(visitor(visit), None)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "profiler"
    walker = None
    finish = threading.Event()

    def v2_runner_on_start(self, host, task):
        if host.name == "victim" and task.name == "Call a native library":
            started = threading.Event()
            self.walker = threading.Thread(target=walk_libraries, args=(started, self.finish), daemon=True)
            self.walker.start()
            started.wait()

    def v2_playbook_on_task_start(self, task, is_conditional):
        # Later workers must not inherit the lock too: on old Pythons even `debug` loads a library.
        if self.walker:
            self.finish.set()
            self.walker.join()
