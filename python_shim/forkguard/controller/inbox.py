"""Stands in for Ansible's shared result queue in the controller, and ends its sleep-and-poll waits early."""

import collections
import contextlib
import threading
import time
from typing import Any, Callable, Deque, Dict, Optional, Tuple

from ansible.utils.display import Display

from ..compat.running import ADAPTER

_LONGEST_NAP = 0.05


class Bell:
    """Remembers one ring. Cheaper than threading.Event, which is written in Python."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def ring(self) -> None:
        if self._lock.locked():
            with contextlib.suppress(RuntimeError):
                self._lock.release()

    def wait(self, timeout: float = -1) -> None:
        self._lock.acquire(timeout=timeout)


class Sleeper(Bell):
    """Takes the place of the `time` module where Ansible waits for a free worker or a result."""

    guarding = False

    def __init__(self) -> None:
        super().__init__()
        self.use_spare_time: Callable[[], None] = lambda: None

    def sleep(self, seconds: float) -> None:
        if self.guarding:
            self.use_spare_time()
            self.wait(max(seconds, _LONGEST_NAP))
        else:
            time.sleep(seconds)

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)


class _Transport:
    def __init__(self, sleeper: Sleeper) -> None:
        # Workers with their verdicts and exceptions, for the main thread to turn into results.
        self.failures: Deque[Tuple[Any, Dict[str, Any], Any]] = collections.deque()
        self.exception_lines: Deque[str] = collections.deque()
        self.saw_failure = False
        self.lost_multiplexer = False
        self.reader: Optional[threading.Thread] = None  # the results thread
        self.handling = threading.Lock()  # held while that handles a message
        self._messages: Deque[Any] = collections.deque()
        self._arrival = Bell()
        self._sleeper = sleeper

    def deliver(self, message: Any) -> None:
        self._messages.append(message)
        self._arrival.ring()

    def put(self, message: Any, block: bool = True, timeout: Any = None) -> None:
        self.deliver(message)

    def get(self, block: bool = True, timeout: Any = None) -> Any:
        # The results thread is back, so the strategy has the previous message.
        self._sleeper.ring()
        if self.reader is not None:
            self.handling.release()
        self.reader = threading.current_thread()
        while not self._messages:
            self._arrival.wait()
        self.handling.acquire()
        return self._messages.popleft()

    def show_exceptions(self) -> None:
        while self.exception_lines:
            Display().display(self.exception_lines.popleft(), stderr=True)

    def empty(self) -> bool:
        return not self._messages


Inbox: Any = ADAPTER.queue_class(_Transport)
