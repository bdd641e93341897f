"""Gives spawned workers what Mitogen sets up in the controller for its forks."""

import os
import sys
import threading
import time
import types
from typing import Any, Iterator, List, Optional, Tuple

from .. import patching

_State = Optional[Tuple[Any, ...]]


class _Worker:
    wrappers: Any = None
    model: Any = None
    cut_off = False


def _controller_model() -> Any:
    return getattr(sys.modules.get("ansible_mitogen.process"), "_worker_model", None)


def read_state() -> _State:
    model = _controller_model()
    if model is None:
        return None
    process = sys.modules["ansible_mitogen.process"]
    location = os.path.dirname(os.path.dirname(str(process.__file__)))
    return location, [mux.path for mux in model._muxes], process.MuxProcess.cls_original_env


def set_state(state: _State) -> None:
    if _Worker.wrappers:
        disconnect()
        _Worker.wrappers.remove()
        sys.modules["ansible_mitogen.process"].set_worker_model(None)
        _Worker.wrappers = None
    if state is None:
        return
    location, paths, environment = state
    sys.path.insert(0, location)
    try:
        import mitogen.utils
        from ansible_mitogen import affinity, logging, process, strategy
    finally:
        sys.path.remove(location)

    logging.setup()
    mitogen.utils.setup_gil()
    # Its policy counts workers under a semaphore that a killed one would leave held.
    affinity.policy = affinity.Policy()
    process.MuxProcess.cls_original_env = environment
    model = _Worker.model = process.ClassicWorkerModel.__new__(process.ClassicWorkerModel)
    model._muxes = [types.SimpleNamespace(index=index, path=path) for index, path in enumerate(paths)]
    # The connection to the multiplexer serves the worker's next task too.
    model.on_binding_close = lambda: None
    process.set_worker_model(model)
    _Worker.wrappers = strategy.AnsibleWrappers()
    _Worker.wrappers._install_wrappers()
    _fail_calls_on_disconnect()


def prepare_fork() -> None:
    """In a watched worker."""
    policy = getattr(sys.modules.get("ansible_mitogen.affinity"), "policy", None)
    if hasattr(policy, "state"):
        # Take turns at the CPUs by pid, not by a counter whose semaphore a killed worker would leave held.
        vars(policy)["state"] = types.SimpleNamespace(counter=os.getpid(), lock=threading.Lock())
    _fail_calls_on_disconnect()


def _fail_calls_on_disconnect() -> None:
    """Mitogen would wait for ever for a reply that was to come through a dead multiplexer."""
    process: Any = sys.modules.get("ansible_mitogen.process")
    if process is None or hasattr(process.ClassicWorkerModel._reconnect, "__wrapped__"):
        return

    @patching.wrap(process.ClassicWorkerModel, "_reconnect", patching.SEAM)
    def reconnecting(reconnect: Any, model: Any, path: str) -> None:
        reconnect(model, path)
        model.router.broker_exit_msg = "Mitogen's connection multiplexer has gone"
        router = model.router

        def disconnected() -> None:
            _Worker.cut_off = router.broker._alive and router is model.router
            router._on_broker_exit()

        _Worker.cut_off = False
        sys.modules["mitogen.core"].listen(model.parent, "disconnect", disconnected)


def is_connected() -> bool:
    return _Worker.model is not None and _Worker.model.broker is not None


def disconnect() -> None:
    if is_connected():
        type(_Worker.model).on_binding_close(_Worker.model)


def was_cut_off() -> bool:
    """In a worker: whether the multiplexer closed the connection."""
    return _Worker.cut_off


def dead_multiplexers(expected: bool) -> List[str]:
    """In the controller: a sentence for each one that has ended, which shows a moment after its sockets close."""
    patience = time.monotonic() + expected
    while not any(_ended_multiplexers()) and time.monotonic() < patience:
        time.sleep(0.005)
    return list(_ended_multiplexers())


def _ended_multiplexers() -> Iterator[str]:
    # Mitogen reaps them itself.
    for mux in getattr(_controller_model(), "_muxes", ()):
        try:
            ended = os.waitid(os.P_PID, mux.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13
            continue
        if ended is not None:
            how = "exited with status" if ended.si_code == os.CLD_EXITED else "was killed by signal"
            yield "Mitogen's connection multiplexer (pid %d) %s %d, so its hosts cannot be reached" % (
                mux.pid,
                how,
                ended.si_status,
            )
