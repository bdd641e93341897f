"""Walks the loaded libraries on a background thread just as the victim's worker is about to be forked."""
import ctypes
import threading
import time

from ansible.plugins.callback import CallbackBase


def walk_libraries(started):
    def visit(info, size, data):
        started.set()
        time.sleep(2)
        return 1

    visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    ctypes.CDLL(None).dl_iterate_phdr(visitor(visit), None)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = 'notification'
    CALLBACK_NAME = 'profiler'

    def v2_runner_on_start(self, host, task):
        if host.name == 'victim' and task.name == 'Call a native library':
            started = threading.Event()
            threading.Thread(target=walk_libraries, args=(started,), daemon=True).start()
            started.wait()
