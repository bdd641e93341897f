"""Stands in for Ansible's shared queues inside a worker, spawned or forked."""

import copyreg
import multiprocessing.queues
import os
import sys
from typing import Any, Callable, List, Tuple

from ansible.errors import AnsibleError

from .. import wire
from ..compat import mitogen
from ..compat.running import ADAPTER
from ..compat.versions import IS_KNOWN
from .channel import Channel

_REDUCERS = ADAPTER.reducers() if IS_KNOWN else {}


def _dumps(message: Any) -> bytes:
    return wire.dumps_with(message, {**copyreg.dispatch_table, **_REDUCERS})


class _Transport:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        # A worker that may be reused sends its result and its verdict on itself in one write.
        self.holds_result = False
        self.result = b""
        self.answered = False
        self.on_progress: Callable[[], None] = lambda: None  # an item's result or the like
        self.exceptions: List[Tuple[str, str]] = []

    def put(self, message: Any, block: bool = True, timeout: Any = None) -> None:
        result = ADAPTER.result_in(message)
        if result is None:
            self._put_progress(message)
            return
        exceptions, self.exceptions = self.exceptions, []
        try:
            self.result = wire.frame(wire.RESULT, _dumps((message, exceptions, mitogen.was_cut_off())))
        except Exception as error:
            escaped = wire.escaped(error)
            escaped = escaped._replace(stock_message=ADAPTER.unsendable_message(escaped.text))
            self.result = wire.frame(wire.UNSENDABLE, wire.dumps(escaped))
        self.answered = True
        if not self.holds_result:
            self.flush()

    def flush(self, more: bytes = b"") -> None:
        frames, self.result = self.result + more, b""
        if frames:
            self.channel.send(frames)

    def _put_progress(self, message: Any) -> None:
        if not ADAPTER.is_text_to_display(message):
            self.on_progress()
        try:
            payload = _dumps(message)
        except Exception:
            # The threaded queue of older versions drops the message; the result will then say why.
            if isinstance(self, multiprocessing.queues.SimpleQueue):
                raise
            return
        self.channel.send(wire.frame(wire.MESSAGE, payload))

    def note_exception(self, kind: str, text: str) -> None:
        if (kind, text) not in self.exceptions:
            self.exceptions.append((kind, text))


Outbox: Any = ADAPTER.queue_class(_Transport)


class _PromptAnswers:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def get(self) -> Any:
        answer = self._channel.prompt_answer()
        if isinstance(answer, AnsibleError):
            raise answer
        return answer


def attach(worker: Any, outbox: Any) -> None:
    """Point a WorkerProcess at its own socket."""
    outbox.answered = False
    worker._final_q = outbox
    worker.worker_queue = _PromptAnswers(outbox.channel)

    def last_words(reason: Any) -> None:
        error = sys.exc_info()[1]
        try:
            outbox.flush(wire.frame(wire.ESCAPED, wire.dumps(wire.escaped(error))) if error else b"")
        finally:
            # In place of Ansible's own exit, which from 2.19 would print text that no_log may cover.
            os._exit(_status(error))

    worker._hard_exit = last_words


def _status(error: Any) -> int:
    code = error.code if isinstance(error, SystemExit) else 1
    return code & 0xFF if isinstance(code, int) else int(code is not None)
