"""One host's run of one task."""

import time
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

from ..wire import Escaped, Terms


class Job:
    """Also stands in for multiprocessing's Popen, which is how Ansible asks after a worker.

    The status is always 0, since Ansible aborts the run on any other.
    """

    sentinel = -1

    def __init__(self, number: int, worker: Any, stock_start: Callable[[Any], None], dispatcher: Any) -> None:
        self.number = number
        self.worker = worker
        self.task_id: str = worker._task._uuid
        self.stock_start = stock_start
        self.mode = ""
        self.refusal = ""  # why the task must fail, unless it is skipped
        self.inbox = worker._final_q
        self.pid: Optional[int] = None
        self.returncode: Optional[int] = None
        self.link: Any = None
        self.events: List[Dict[str, Any]] = []  # all that the sidecar was told of it
        self.is_open = False  # its spawned worker may still hand it back
        self.answered = False
        self.abandoned = False
        self.cancelled = False
        self.exception: Optional[Escaped] = None
        # What a spawned worker is sent.
        self.blob = b""
        self.pickles: Sequence[Any] = ()
        self.settings: Tuple[Any, ...] = ()
        self.generation = 0
        self.isolation: Any = None
        self.queued: Any = None
        self.terms = Terms()
        self.dispatcher = dispatcher

    @property
    def is_safe(self) -> bool:
        """Whether a fork for it is to be made safe."""
        return self.mode != "watch"

    def poll(self, flag: int = 0) -> Optional[int]:
        if self.returncode is None:
            self.dispatcher.raise_if_broken()
        return self.returncode

    def wait(self, timeout: Optional[float] = None) -> Optional[int]:
        end = time.monotonic() + (float("inf") if timeout is None else timeout)
        while self.poll() is None and time.monotonic() < end:
            self.dispatcher.sleeper.sleep(0.001)
        return self.returncode

    def terminate(self) -> None:
        self.dispatcher.cancel(self)

    kill = terminate

    def close(self) -> None:
        pass

    def put(self, answer: Any) -> None:
        """The worker's queue for the answer to its prompt."""
        self.dispatcher.answer_prompt(self, answer)
