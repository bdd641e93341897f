"""The few places where the shim steps into Ansible. Its strategies and TaskExecutor run as they are."""

import functools
import multiprocessing.process
from typing import Any, Callable

from ansible.errors import AnsibleError
from ansible.executor.process import worker as worker_module
from ansible.plugins import strategy as strategy_module
from ansible.release import __version__

from .. import GuardError
from ..options import Options
from . import sidecar_process
from .pump import Pump
from .supervision import Supervision

_SEAM = {
    worker_module.WorkerProcess: ("start", "run", "_hard_exit"),
    strategy_module.StrategyBase: ("_process_pending_results", "cleanup"),
}


def install() -> Any:
    options = Options()
    unknown = _check_version(options)
    run_dir = sidecar_process.make_run_dir()
    supervision = None
    try:
        listener = sidecar_process.listen(run_dir)
        pump = Pump()
        supervision = Supervision(sidecar_process.Launcher(run_dir, options.mode != "watch"), pump.selector, pump.wake)
        from .guard import Guard

        guard = Guard(options, run_dir, pump, supervision, listener)
    except BaseException:
        if supervision:
            supervision.abort()
        sidecar_process.remove_run_dir(run_dir)
        raise
    if unknown:
        guard.say_once("watch", unknown)
    _step_into_strategies(guard)
    _step_into_workers(guard)
    return guard


def _check_version(options: Options) -> str:
    """On a newer Ansible whose seam still fits, choose `watch` and return the reason."""
    from ..compat import IS_KNOWN, OLDEST, VERSION

    if VERSION < OLDEST:
        raise GuardError("Ansible %s is too old; forkguard needs %d.%d or later" % (__version__, *OLDEST))
    if IS_KNOWN:
        return ""
    from ..compat import ERA

    if not issubclass(worker_module.WorkerProcess, multiprocessing.process.BaseProcess):
        raise TypeError("its workers are not processes")
    for cls, methods in _SEAM.items():
        for method in methods:
            getattr(cls, method)
    ERA.check_results()
    reason = "Ansible %s is newer than this forkguard knows how to spawn for" % __version__
    if options.mode == "spawn":
        raise GuardError("mode is spawn, but %s; upgrade forkguard, or set the mode to auto" % reason)
    chosen, options.mode = options.mode, "watch"
    return reason + "; upgrade forkguard" if chosen == "auto" else ""


def _wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a method with the decorated function, which gets the stock one as its first argument."""

    def decorate(replacement: Callable[..., Any]) -> None:
        stock = getattr(owner, name)

        @functools.wraps(stock)
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement(stock, *args, **kwargs)

        setattr(owner, name, method)

    return decorate


def _step_into_strategies(guard: Any) -> None:
    from ..compat import ERA
    from .failure import send_failure
    from .inbox import Inbox

    base, pacer = strategy_module.StrategyBase, guard.dispatcher.pacer
    strategy_module.time = pacer

    @_wrap(base, "__init__")
    def construct(stock: Any, strategy: Any, tqm: Any, *args: Any, **kwargs: Any) -> None:
        pacer.guarding = guard.every_play or getattr(strategy, "FORKGUARD", False)
        if not pacer.guarding:
            stock(strategy, tqm, *args, **kwargs)
            return
        # The constructor hands the queue to its results thread.
        shared, tqm._final_q = tqm._final_q, Inbox(pacer)
        try:
            stock(strategy, tqm, *args, **kwargs)
        finally:
            tqm._final_q = shared
        guard.strategy = strategy
        ERA.wake_for_requests(strategy, pacer.ring)

    @_wrap(base, "_process_pending_results")
    def process_results(stock: Any, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        inbox = strategy._final_q
        if not isinstance(inbox, Inbox):
            return stock(strategy, *args, **kwargs)
        guard.dispatcher.raise_if_broken()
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

    @_wrap(base, "cleanup")
    def cleanup(stock: Any, strategy: Any) -> None:
        guard.dispatcher.cancel_backlog()
        stock(strategy)


def _step_into_workers(guard: Any) -> None:
    from .inbox import Inbox

    if hasattr(worker_module, "WorkerQueue"):
        # Each one opens a pipe and three semaphores, and a guarded worker's job takes its place.
        stock_queue = worker_module.WorkerQueue
        worker_module.WorkerQueue = lambda **kwargs: None if guard.dispatcher.pacer.guarding else stock_queue(**kwargs)

    @_wrap(worker_module.WorkerProcess, "start")
    def start(stock: Any, worker: Any) -> None:
        if not isinstance(worker._final_q, Inbox):
            stock(worker)
            return
        try:
            guard.start(worker, stock)
        except GuardError as error:
            raise AnsibleError("forkguard: %s" % error) from None
        except (OSError, EOFError, AssertionError) as error:
            # Ansible would take these for the end of the run, skip the task and exit 0.
            raise AnsibleError("forkguard: cannot queue a task: %s" % error) from error
