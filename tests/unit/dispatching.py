"""The dispatcher, between real sockets and a sidecar that only listens. It must run on Python 3.6."""

import os
import pickle
import selectors
import signal
import socket
import threading
import time
import unittest
from types import SimpleNamespace

from ansible.errors import AnsibleError

from forkguard import wire
from forkguard.controller.dispatcher import Dispatcher
from forkguard.controller.job import Job
from forkguard.controller.link import Link

NO_SUCH_PID = 1 << 23  # above any kernel's limit


class Dispatching(unittest.TestCase):
    def setUp(self):
        self.told = []
        sidecar = SimpleNamespace(report=lambda news, urgent=False: self.told.append(news), failed_starts=0)
        self.dispatcher = Dispatcher(sidecar, threading.RLock())
        self.ended = []
        self.dispatcher.on_job_end = self.ended.append
        self.selector = selectors.DefaultSelector()
        self.addCleanup(self.selector.close)
        self.far_ends = {}
        self.delivered = []
        self.inbox = SimpleNamespace(failures=[], saw_failure=False, deliver=self.delivered.append)
        self.jobs = []

    def link(self):
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        link = Link(ours, self.selector, lambda _: None)
        self.far_ends[link] = theirs
        self.addCleanup(link.close)
        self.addCleanup(theirs.close)
        return link

    def worker(self):
        link = self.link()
        link.role, link.pid, link.serials = wire.WORKER, NO_SUCH_PID + len(self.far_ends), [self.dispatcher.installs]
        self.dispatcher.join(link)
        return link

    def submit(self, isolation=None, **description):
        process = SimpleNamespace(_task=SimpleNamespace(_uuid="task"), _final_q=self.inbox)
        job = Job(len(self.jobs) + 1, process, None, self.dispatcher)
        job.blob, job.isolation, job.queued = b"job %d" % job.number, isolation, SimpleNamespace(version=0)
        self.jobs.append(job)
        self.dispatcher.submit(job, description)
        return job

    def forked(self):
        """A job whose worker is a real child, which waits to be killed."""
        job, link = self.submit(watched=True), self.link()
        job.pid = os.fork()
        if not job.pid:
            time.sleep(60)
            os._exit(0)
        self.dispatcher.start_forked(job, link)
        return job, link

    def received(self, link):
        """The jobs that have reached a worker since the last call."""
        try:
            data = bytearray(self.far_ends[link].recv(1 << 16))
        except BlockingIOError:
            return []
        return [pickle.loads(payload)[2] for _, payload in iter(lambda: wire.take_frame(data), None)]

    def story(self, job):
        """What the sidecar has been told of a job."""
        return [what for news in self.told for what in news if what != "at" and news[what].get("task") == job.number]

    def finish(self, job, reusable=True):
        self.dispatcher.answer(job, "result %d" % job.number, "ok")
        self.dispatcher.release(job, reusable)

    def reap_until(self, condition):
        give_up = time.monotonic() + 30
        while not condition():
            self.assertLess(time.monotonic(), give_up)
            time.sleep(min(self.dispatcher.reap(), 0.01))

    def test_jobs_go_out_in_order_and_one_at_a_time(self):
        jobs = [self.submit() for _ in range(3)]
        link = self.worker()
        for job in jobs:
            self.assertEqual(self.received(link), [b"job %d" % job.number])
            self.assertIsNone(job.poll())
            self.finish(job)
            self.assertEqual(job.poll(), 0)
            self.assertEqual(self.story(job), ["queued", "started", "answered", "released"])
        self.assertEqual(self.delivered, ["result 1", "result 2", "result 3"])
        self.assertEqual((self.ended, self.dispatcher.jobs), (jobs, {}))

    def test_a_warm_worker_comes_before_a_fresh_one(self):
        warm = self.worker()
        self.finish(self.submit())
        fresh = self.worker()
        self.assertEqual(self.submit().pid, warm.pid)
        self.assertEqual(self.received(fresh), [])

    def test_a_spent_worker_gets_no_other_job(self):
        link = self.worker()
        first, second = self.submit(), self.submit()
        self.finish(first, reusable=False)
        self.assertTrue(link.closed)
        self.assertEqual(self.story(second), ["queued"])

    def test_a_worker_of_another_isolation_makes_room(self):
        link = self.worker()
        self.finish(self.submit("one"))
        job = self.submit("another")
        self.assertTrue(link.closed)
        self.assertEqual(self.worker().pid, job.pid)

    def test_a_worker_from_before_an_installation_makes_room(self):
        link = self.worker()
        self.dispatcher.installs += 1
        job = self.submit()
        self.assertTrue(link.closed)
        self.assertEqual(self.worker().pid, job.pid)

    def test_a_worker_that_died_idle_costs_no_task(self):
        alive, dead = self.worker(), self.worker()
        self.far_ends[dead].close()
        first, second = self.submit(), self.submit()
        self.finish(first)
        self.assertEqual(self.received(alive), [b"job 1", b"job 2"])
        self.assertEqual(self.story(second), ["queued", "started"])

    def test_a_death_in_a_job_gives_one_failure_and_no_retry(self):
        link = self.worker()
        job = self.submit()
        spare = self.worker()
        self.dispatcher.lose(link)
        self.dispatcher.abandon(job, "CONDEMNED")
        self.assertIsNone(job.poll())
        for _ in range(2):  # a new sidecar gives it again
            self.dispatcher.take_verdict({"task": job.number, "kind": "worker-died"})
        self.assertEqual([verdict for _, verdict, _ in self.inbox.failures], [{"kind": "worker-died"}])
        self.assertEqual(self.story(job), ["queued", "started", "abandoned"])
        self.assertEqual((job.poll(), self.received(spare)), (0, []))

    def test_a_result_is_not_followed_by_a_failure(self):
        for end in (self.dispatcher.lose, lambda link: self.dispatcher.abandon(link.job, "CONDEMNED")):
            link = self.worker()
            job = self.submit()
            self.dispatcher.answer(job, "result", "ok")
            end(link)
            self.dispatcher.take_verdict({"task": job.number})
            self.assertEqual((job.poll(), self.inbox.failures), (0, []))

    def test_a_verdict_on_a_job_that_was_not_abandoned_is_ignored(self):
        self.worker()
        job = self.submit()
        self.dispatcher.take_verdict({"task": job.number})
        self.assertEqual((job.poll(), self.inbox.failures), (None, []))

    def test_a_job_that_is_cancelled_or_abandoned_in_the_queue_never_starts(self):
        cancelled, abandoned, dropped = self.submit(), self.submit(), self.submit()
        cancelled.terminate()
        self.dispatcher.abandon(abandoned, "CONDEMNED")
        self.dispatcher.cancel_backlog()
        self.assertEqual(self.received(self.worker()), [])
        self.assertEqual([job.poll() for job in (cancelled, abandoned, dropped)], [0, None, 0])

    def test_a_job_that_is_taken_back_goes_to_no_other_spawned_worker(self):
        link = self.worker()
        running, waiting = self.submit(), self.submit()
        for job in (running, waiting):
            self.dispatcher.take_back(job, "a plugin", None)
        self.assertEqual([job for job, _, _ in self.dispatcher.handed_back], [running, waiting])
        self.assertTrue(link.closed)
        self.assertEqual((self.received(self.worker()), running.poll()), ([], None))

    def test_a_new_sidecar_is_told_only_of_what_is_in_flight(self):
        link = self.worker()
        done, running, waiting = self.submit(), self.submit(), self.submit()
        self.finish(done)
        self.told = list(self.dispatcher.recap())
        self.assertEqual(self.told[0]["joined"], {"pid": link.pid})
        self.assertEqual([self.story(job) for job in (done, running, waiting)], [[], ["queued", "started"], ["queued"]])

    def test_a_forks_status_is_awaited_although_its_socket_closed_first(self):
        job, link = self.forked()
        self.dispatcher.lose(link)
        self.assertEqual(self.story(job), ["queued", "started"])
        os.kill(link.pid, signal.SIGKILL)
        os.waitid(os.P_PID, link.pid, os.WEXITED | os.WNOWAIT)
        self.dispatcher.reap()
        self.assertEqual(self.told[-1]["abandoned"]["wait_status"], signal.SIGKILL)

    def test_a_fork_that_outlives_its_socket_is_reported_and_reaped_later(self):
        job, link = self.forked()
        self.dispatcher.lose(link)
        self.reap_until(lambda: "abandoned" in self.story(job))
        self.assertNotIn("wait_status", self.told[-1]["abandoned"])
        os.kill(link.pid, signal.SIGKILL)
        self.reap_until(lambda: not os.path.exists("/proc/%d" % link.pid))

    def test_once_broken_it_keeps_nobody_waiting(self):
        job = self.submit()
        self.dispatcher.broken = "no sidecar"
        with self.assertRaisesRegex(AnsibleError, "forkguard: no sidecar"):
            job.wait()
        self.assertEqual(job.poll(), 0)


if __name__ == "__main__":
    unittest.main()
