"""Frames on the private socket between the controller and a worker or the template."""

import io
import pickle
import struct
from typing import Any, NamedTuple, Optional, Tuple

# To the controller.
HELLO = 1  # (role, pid, the serials of the settings that it has, the pickles that it holds)
MESSAGE = 2  # anything that Ansible queues, but the task's result
RESULT = 3
DONE = 4  # whether the worker can take another job
PULL = 5  # (key, how many neighbours to add)
ESCAPED = 6  # Escaped: the worker is about to exit
UNSENDABLE = 7  # Escaped: the result cannot be pickled
SPOILED = 8  # the module whose import left the template with a thread or printed something, or PICKLES
HANDED_BACK = 9  # (why the job needs a fork, the entry of the outline that differs or None): the worker exits
REFUSED = 10  # a job with a bad option was not skipped: the worker exits
COMMIT = 11  # an open job asks leave to have an effect, and waits for COMMITTED
LOADED = 12  # what a worker had to load, for the template to load too

# From the controller.
JOB = 20
SETTINGS = 21
PULLED = 22
PROMPT_ANSWER = 23
COMMITTED = 24

# Roles in HELLO.
WORKER = "worker"
TEMPLATE = "template"
WORKERS_CHILD = "child"
DESCRIPTORS = "descriptors"

PICKLES = "(pickles)"


class Terms(NamedTuple):
    """What a spawned worker may do with one job."""

    may_fork: bool = False
    plugins_need_a_fork: bool = False  # third-party ones
    is_open: bool = False  # and one may yet be called, so the worker asks leave before its first effect
    refusal: str = ""
    hashes: int = 0  # the controller's probe


class Escaped(NamedTuple):
    """An exception that cost a task its result."""

    kind: str
    text: str
    stock_message: str = ""


def escaped(error: BaseException) -> Escaped:
    try:
        return Escaped(type(error).__name__, str(error))
    except Exception:
        return Escaped(type(error).__name__, "")


_HEADER = struct.Struct("!BQ")


def dumps(value: Any) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def dumps_with(value: Any, reducers: Any) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = reducers
    pickler.dump(value)
    return stream.getvalue()


def frame(kind: int, payload: bytes) -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


def take_frame(buffer: bytearray) -> Optional[Tuple[int, bytearray]]:
    """Remove the first frame from the buffer, if all of it has arrived."""
    if len(buffer) < _HEADER.size:
        return None
    kind, size = _HEADER.unpack_from(buffer)
    end = _HEADER.size + size
    if len(buffer) < end:
        return None
    payload = buffer[_HEADER.size : end]
    del buffer[:end]
    return kind, payload
