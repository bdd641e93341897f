"""Keeps a fork of the threaded controller from being born with locks that nothing in it will ever release."""

import contextlib
import fcntl
import gc
import os
import signal
import sys
import threading
import time
from typing import Any, Dict, Iterable, List, Set

from .. import patching
from ..compat import python

_LOCK, _REENTRANT = type(threading.Lock()), type(threading.RLock())
_SCALARS = (str, bytes, int, float, bool, type(None))
_SEARCH_LIFE_SECONDS = 5
_OBJECTS_NEAR_THREADS = 3000
_LOADER_SECONDS = 0.1
_LET_GO = 62  # a real-time signal, which only Linux has
_WRITES = os.O_WRONLY | os.O_RDWR


class LockSearch:
    """In the controller. Python keeps no list of locks, and a search of all objects takes some 40 ms."""

    def __init__(self) -> None:
        self._locks: List[Any] = []
        self._signs: Any = None
        self._searched_at = 0.0

    def locks(self, frames: Dict[int, Any]) -> List[Any]:
        """All that there were of late, and those that the threads with these frames have at hand now."""
        signs = set(frames), len(sys.modules)
        if signs != self._signs or time.monotonic() > self._searched_at + _SEARCH_LIFE_SECONDS:
            self._locks = _locks_in(gc.get_objects(), is_everything=True)
            self._signs, self._searched_at = signs, time.monotonic()
        at_hand = []
        for frame in frames.values():
            while frame is not None:
                at_hand += [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
                frame = frame.f_back
        return self._locks + _locks_in(at_hand, is_everything=False)


def _locks_in(objects: List[Any], is_everything: bool) -> List[Any]:
    locks, seen = [], 0
    while objects and (is_everything or seen < _OBJECTS_NEAR_THREADS):
        seen += len(objects)
        locks += [item for item in objects if type(item) in (_LOCK, _REENTRANT)]
        objects = [item for item in gc.get_referents(*objects) if type(item) not in _SCALARS]
        if is_everything:
            # The collector lists neither locks nor the containers that hold nothing else.
            objects = [item for item in objects if not gc.is_tracked(item)]
    return locks


def release(locks: Iterable[Any]) -> bool:
    """In the fork. False if one was caught halfway between free and held."""
    for lock in locks:
        try:
            if lock.acquire(False) or type(lock) is _LOCK:
                lock.release()
            else:
                python.release_for_another_thread(lock)
        except RuntimeError:
            return False
    return True


def loader_probe() -> Any:
    """A function for the fork that kills it if it was born with the dynamic loader's lock held."""
    import ctypes

    libc = ctypes.CDLL(None)
    walk_libraries, stop_at_once = getattr(libc, "dl_iterate_phdr", lambda *_: None), libc.getpid

    def probe() -> None:
        handler = signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, _LOADER_SECONDS)
        walk_libraries(stop_at_once, None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)

    return probe


def let_go_of_file_locks(inherited: Set[int]) -> None:
    """In the fork. An flock lasts until the last copy of its descriptor closes, so open each such file anew.

    That ends the sharing of the file's offset. Where writes depend on it, wait until the task asks for the lock.
    """
    locked = set(filter(_holds_flock, inherited))
    reopened = {number for number in locked if _flags(number) & os.O_APPEND or not _flags(number) & _WRITES}
    for number in reopened:
        _reopen(number)
    if not locked:
        return

    @patching.wrap(fcntl, "flock", patching.SEAM)
    def flock(stock: Any, file: Any, operation: int) -> None:
        number = file if isinstance(file, int) else file.fileno()
        for other in locked - reopened - {number}:
            with contextlib.suppress(OSError):
                if os.path.sameopenfile(number, other):
                    reopened.add(_reopen(other))
        if number in reopened and os.path.samestat(os.fstat(number), files[number]):
            # Through the inherited descriptor, the controller's lock was the task's too.
            with contextlib.suppress(BlockingIOError):
                stock(file, operation | fcntl.LOCK_NB)
        else:
            stock(file, operation)

    files = {number: os.fstat(number) for number in locked}


def close_pipes_on_order(breadcrumbs: int) -> None:
    """In the fork. The sidecar names an inherited pipe end in the breadcrumbs once it has proven a cycle through it."""

    def close(*_: Any) -> None:
        with contextlib.suppress(OSError), open("/proc/self/fd/%d" % breadcrumbs, "rb") as lines:
            numbers = [int(line.split()[1]) for line in lines if line.startswith(b"#close ")]
            with open(os.devnull, "w") as null:
                for number in numbers:
                    os.dup2(null.fileno(), number, os.get_inheritable(number))

    if signal.NSIG > _LET_GO:
        signal.signal(_LET_GO, close)


def _holds_flock(number: int) -> bool:
    with contextlib.suppress(OSError), open("/proc/self/fdinfo/%d" % number) as description:
        return " FLOCK " in description.read()
    return False


def _flags(number: int) -> int:
    flags: int = fcntl.fcntl(number, fcntl.F_GETFL)
    return flags


def _reopen(number: int) -> int:
    with contextlib.suppress(OSError):
        fresh = os.open("/proc/self/fd/%d" % number, _flags(number) & ~os.O_NOFOLLOW)
        os.lseek(fresh, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(fresh, number, os.get_inheritable(number))
        os.close(fresh)
    return number
