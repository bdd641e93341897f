"""A library that, like most, guards its state with a lock."""

import threading
import time

lock = threading.Lock()


def upload(uploading):
    with lock:
        uploading.set()
        time.sleep(1)


def write():
    with lock:
        return "logged"
