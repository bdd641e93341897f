"""A stand-in for any client library that guards its state with one module-level lock."""

import threading
import time

_lock = threading.Lock()


def flush(started):
    with _lock:
        started.set()
        time.sleep(2)


def read(key):
    with _lock:
        return "value of " + key
