"""Follows each job from the queue to its one result or verdict."""

import collections
import contextlib
import os
import signal
import threading
import time
from typing import Any, Deque, Dict, Iterator, List, Optional, Tuple

from ansible.errors import AnsibleError

from .. import wire
from .inbox import Sleeper
from .job import Job
from .link import Link
from .shipping import Shipper
from .supervision import Event, Supervision, event

# While workers finish this often, a backlog is no reason for more of them.
_BRISK_SECONDS = 0.02
# A dying process closes its socket before it can be reaped: a moment before, or much longer on a busy machine.
_STATUS_SECONDS = 1.0
_STATUS_POLL_SECONDS = 0.001


class Dispatcher:
    """The main thread and the pump both come here, under `lock`."""

    def __init__(self, supervision: Supervision, lock: "threading.RLock") -> None:
        self.lock = lock
        self.sleeper = Sleeper()
        self.broken = ""
        self.jobs: Dict[int, Job] = {}
        self.workers: Dict[int, Link] = {}  # by pid
        self.on_job_end: Any = None
        self.shipper = Shipper()
        self.installs = 0  # the serial of a setting that a worker must have been born with
        self.handed_back: Deque[Tuple[Job, str, Any]] = collections.deque()  # for the main thread to fork
        self._supervision = supervision
        self._backlog: Deque[Job] = collections.deque()
        self._idle: List[Link] = []
        self._unreaped: List[int] = []
        self._dying: Dict[Job, float] = {}  # forked workers' jobs, and until when their status is awaited
        self._last_finish = 0.0

    def raise_if_broken(self) -> None:
        if self.broken:
            for job in list(self.jobs.values()):
                job.returncode = 0
            raise AnsibleError("forkguard: " + self.broken)

    def recap(self) -> Iterator[Event]:
        yield from (event("joined", pid=pid) for pid, link in self.workers.items() if not link.forked)
        for job in self.jobs.values():
            yield from job.events

    def submit(self, job: Job, description: Dict[str, Any]) -> None:
        with self.lock:
            self.jobs[job.number] = job
            if description.get("watched"):
                self._tell(job, "queued", **description)
                return
            starved = not self._idle and time.monotonic() - self._last_finish > _BRISK_SECONDS
            self._tell(job, "queued", urgent=starved, **description)
            self._backlog.append(job)
            self._dispatch()

    def start_forked(self, job: Job, link: Link) -> None:
        link.role, link.pid, link.forked = wire.WORKER, job.pid or 0, True
        self.workers[link.pid] = link
        if job.abandoned or job.cancelled:  # in the instant of the fork
            os.kill(link.pid, signal.SIGKILL)
            self._close(link)
        else:
            self._begin(job, link)

    def take_back(self, job: Job, reason: str, difference: Any) -> None:
        """Its spawned worker has had no effect, and can now have none."""
        link, job.link, job.pid, job.is_open = job.link, None, None, False
        if link is None:
            self._backlog.remove(job)
        else:
            link.job = None
            self._close(link)
        self._tell(job, "handed_back", urgent=True, forked_for=reason)
        if job.cancelled:
            self.release(job, reusable=False)
        else:
            self.handed_back.append((job, reason, difference))
            self.sleeper.ring()

    def refuse(self, job: Job) -> None:
        job.inbox.failures.append((job.worker, {"kind": "bad-option", "msg": "bad-option: %s." % job.refusal}, None))
        job.answered = True
        self._tell(job, "answered", outcome="failed")
        self.release(job, reusable=False)

    def cancel(self, job: Job) -> None:
        with self.lock:
            job.cancelled = True
            if job.link is not None and job.pid:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(job.pid, signal.SIGTERM)
            elif job.returncode is None and not job.abandoned:
                if job in self._backlog:
                    self._backlog.remove(job)
                self.release(job, reusable=False)

    def cancel_backlog(self) -> None:
        with self.lock:
            for job in [*self._backlog, *(job for job, _, _ in self.handed_back)]:
                self.cancel(job)

    def answer_prompt(self, job: Job, answer: Any) -> None:
        with self.lock:
            if job.link is not None:
                job.link.send(wire.frame(wire.PROMPT_ANSWER, wire.dumps(answer)))

    def join(self, link: Link) -> None:
        self.workers[link.pid] = link
        self._supervision.failed_starts = 0
        self._supervision.report(event("joined", pid=link.pid))
        # Under the warm ones, which are quicker.
        self._idle.insert(0, link)
        self._dispatch()

    def answer(self, job: Job, message: Any, outcome: str) -> None:
        job.answered, job.is_open = True, False
        self._tell(job, "answered", outcome=outcome)
        job.inbox.saw_failure |= outcome in ("failed", "unreachable")
        job.inbox.deliver(message)

    def release(self, job: Job, reusable: bool) -> None:
        link = job.link
        reusable = reusable and not job.cancelled
        self._tell(job, "released", urgent=not reusable and not (link and link.forked), reusable=reusable)
        self._end(job)
        if link is None:
            return
        if reusable:
            self._last_finish = time.monotonic()
            self._idle.append(link)
            self._dispatch()
        else:
            self._close(link)

    def abandon(self, job: Job, cause: str, **fields: Any) -> None:
        """Take nothing more from the job's worker, and ask the sidecar for the verdict."""
        if job.abandoned or job.returncode is not None:
            return
        job.abandoned = True
        link, job.link = job.link, None
        if link is not None:
            link.job = None
            self._close(link)
            if link.forked and cause == "EXITED":
                self._unreaped.remove(link.pid)
                self._dying[job] = time.monotonic() + _STATUS_SECONDS
                return
        elif job in self._backlog:
            self._backlog.remove(job)
        self._tell_abandoned(job, cause, **fields)

    def take_verdict(self, verdict: Dict[str, Any]) -> None:
        job = self.jobs.get(verdict.pop("task", 0))
        if job is not None and job.abandoned:
            if not job.answered and not job.cancelled:
                job.inbox.failures.append((job.worker, verdict, job.exception))
            self._end(job)

    def lose(self, link: Link) -> None:
        """The worker has gone, and all that it sent has been read."""
        job = link.job
        if job is None:
            self.retire(link)
        elif job.answered or job.cancelled:
            self.release(job, reusable=False)
        else:
            self.abandon(job, "EXITED")

    def retire(self, link: Optional[Link]) -> None:
        if link in self._idle:
            self._idle.remove(link)
            self._close(link)
            self._supervision.report(event("left", pid=link.pid), urgent=bool(self._backlog))

    def retire_one(self) -> None:
        self.retire(self._idle[0] if self._idle else None)

    def reap(self) -> float:
        """Returns the seconds within which it must be called again."""
        if self._unreaped:
            self._unreaped = [pid for pid in self._unreaped if _status(pid) is None]
        for job, limit in list(self._dying.items()):
            assert job.pid
            status = _status(job.pid)
            if status is None:
                if time.monotonic() < limit:
                    continue
                self._unreaped.append(job.pid)
            del self._dying[job]
            self._tell_abandoned(job, "EXITED", **({} if status is None or status < 0 else {"wait_status": status}))
        return _STATUS_POLL_SECONDS if self._dying else float("inf")

    def _dispatch(self) -> None:
        while self._backlog and self._idle:
            job = self._backlog[0]
            usable = (link for link in reversed(self._idle) if self.installs in link.serials)
            link = next((link for link in usable if link.isolation in (None, (job.isolation,))), None)
            if link is None:
                self.retire_one()
            elif link.send(self.shipper.job_frame(job, link)):
                self._idle.remove(link)
                link.isolation = (job.isolation,)
                job.blob, job.pickles = b"", ()
                self._begin(self._backlog.popleft(), link)
            else:
                self.retire(link)

    def _begin(self, job: Job, link: Link) -> None:
        job.link, job.pid, link.job = link, link.pid, job
        self._tell(job, "started", pid=link.pid)

    def _end(self, job: Job) -> None:
        del self.jobs[job.number]
        self._supervision.failed_starts = 0
        if job.link is not None:
            job.link.job = None
        self.on_job_end(job)
        job.link = job.worker = job.queued = None
        job.returncode = 0
        self.sleeper.ring()

    def _close(self, link: Link) -> None:
        link.close()
        if self.workers.get(link.pid) is link:
            del self.workers[link.pid]
            if link.forked:
                self._unreaped.append(link.pid)

    def _tell_abandoned(self, job: Job, cause: str, **fields: Any) -> None:
        kind = job.exception.kind if job.exception else ""
        self._tell(job, "abandoned", urgent=True, cause=cause, exception_type=kind, **fields)

    def _tell(self, job: Job, what: str, urgent: bool = False, **fields: Any) -> None:
        fields["task"] = job.number
        news = {"at": time.time(), what: fields}
        job.events.append(news)
        self._supervision.report(news, urgent)


def _status(pid: int) -> Optional[int]:
    """None while it runs, and -1 if someone else has reaped it."""
    try:
        reaped, status = os.waitpid(pid, os.WNOHANG)
    except ChildProcessError:
        return -1
    return status if reaped else None
