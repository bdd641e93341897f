"""The few places where the shim steps into Ansible."""

import multiprocessing.process
from typing import Any

from ansible.errors import AnsibleError
from ansible.executor.process import worker as worker_module
from ansible.plugins import strategy as strategy_module
from ansible.release import __version__

from .. import GuardError, patching
from ..compat.versions import IS_KNOWN, OLDEST, VERSION, WORKERS_HAVE_QUEUES
from ..options import Options
from . import early
from .pump import Pump
from .supervision import Supervision

_SEAM = {
    worker_module.WorkerProcess: ("start", "run", "_hard_exit"),
    strategy_module.StrategyBase: ("_process_pending_results", "cleanup"),
}


def install() -> Any:
    options = Options()
    options.cannot_spawn = _check_version(options)
    launcher = early.launcher(with_template=options.mode != "watch" and not options.cannot_spawn)
    try:
        from .guard import Guard

        pump = Pump()
        guard = Guard(options, pump, Supervision(launcher, pump.selector, pump.wake))
    except BaseException:
        launcher.abort()
        raise
    if options.cannot_spawn and options.mode == "auto":
        guard.say_once("watch", options.cannot_spawn + "; upgrade forkguard")
    _step_into_strategies(guard)
    _step_into_workers(guard)
    return guard


def _check_version(options: Options) -> str:
    """On a newer Ansible whose seam still fits, return why its workers must be forked."""
    if VERSION < OLDEST:
        raise GuardError("Ansible %s is too old; forkguard needs %d.%d or later" % (__version__, *OLDEST))
    if IS_KNOWN:
        return ""
    from ..compat.running import ADAPTER

    if not issubclass(worker_module.WorkerProcess, multiprocessing.process.BaseProcess):
        raise TypeError("its workers are not processes")
    for cls, methods in _SEAM.items():
        for method in methods:
            getattr(cls, method)
    ADAPTER.check_results()
    reason = "Ansible %s is newer than this forkguard knows how to spawn for" % __version__
    if options.mode == "spawn":
        raise GuardError("mode is spawn, but %s; upgrade forkguard, or set the mode to auto" % reason)
    return reason


def _step_into_strategies(guard: Any) -> None:
    from ..compat.running import ADAPTER
    from .failure import send_failure
    from .inbox import Inbox

    base, sleeper = strategy_module.StrategyBase, guard.dispatcher.sleeper
    patching.replace(strategy_module, "time", sleeper, patching.SEAM)

    @patching.wrap(base, "__init__", patching.SEAM)
    def construct(stock: Any, strategy: Any, tqm: Any, *args: Any, **kwargs: Any) -> None:
        sleeper.guarding = guard.every_play or getattr(strategy, "FORKGUARD", False)
        if not sleeper.guarding:
            stock(strategy, tqm, *args, **kwargs)
            return
        # The constructor hands the queue to its results thread.
        shared, tqm._final_q = tqm._final_q, Inbox(sleeper)
        try:
            stock(strategy, tqm, *args, **kwargs)
        finally:
            tqm._final_q = shared
        guard.strategy = strategy
        ADAPTER.wake_for_requests(strategy, sleeper.ring)

    @patching.wrap(base, "_process_pending_results", patching.SEAM)
    def process_results(stock: Any, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        inbox = strategy._final_q
        if not isinstance(inbox, Inbox):
            return stock(strategy, *args, **kwargs)
        guard.dispatcher.raise_if_broken()
        guard.fork_handed_back()
        while inbox.failures:
            send_failure(inbox, *inbox.failures.popleft())
        if inbox.saw_failure:
            expected, inbox.saw_failure, inbox.lost_multiplexer = inbox.lost_multiplexer, False, False
            guard.name_dead_multiplexers(expected)
        inbox.show_exceptions()
        results = stock(strategy, *args, **kwargs)
        # The play's last result may have come meanwhile.
        inbox.show_exceptions()
        return results

    @patching.wrap(base, "cleanup", patching.SEAM)
    def cleanup(stock: Any, strategy: Any) -> None:
        guard.dispatcher.cancel_backlog()
        stock(strategy)


def _step_into_workers(guard: Any) -> None:
    from .inbox import Inbox

    if WORKERS_HAVE_QUEUES:
        # Each one opens a pipe and three semaphores, and a guarded worker's job takes its place.
        @patching.wrap(worker_module, "WorkerQueue", patching.SEAM)
        def make_queue(stock: Any, **kwargs: Any) -> Any:
            return None if guard.dispatcher.sleeper.guarding else stock(**kwargs)

    @patching.wrap(worker_module.WorkerProcess, "start", patching.SEAM)
    def start(stock: Any, worker: Any) -> None:
        if not isinstance(worker._final_q, Inbox):
            stock(worker)
            return
        try:
            guard.start(worker, stock)
        except (OSError, EOFError, AssertionError) as error:
            # Ansible would take these for the end of the run, skip the task and exit 0.
            raise AnsibleError("forkguard: cannot queue a task: %s" % error) from error
