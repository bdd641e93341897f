"""Turns the attributes of a WorkerProcess into a job, and back."""

import pickle
from typing import Any, Dict, List, Tuple

from ..compat.versions import WORKERS_HAVE_QUEUES
from . import graph, variables
from .receiver import RECEIVER
from .sender import Pickled, Sender
from .sets import SetWatch


class JobPacker:
    def __init__(self, sender: Sender, sets: SetWatch) -> None:
        self._sender = sender
        self._variables = variables.VariablePacker(sender, sets)

    def pack(self, worker: Any, may_fork: bool) -> Tuple[bytes, List[Pickled]]:
        """The job itself, and the shared pickles that its worker must hold."""
        sender = self._sender
        sender.sweep()
        host, manager = worker._host, worker._variable_manager
        context = sender.value(worker._play_context)
        pickles = [context, *map(sender.node, (worker._loader, manager, *_lineage(worker._task)))]
        attributes = {name: value for name, value in vars(host).items() if name not in graph.DEFERRED_OF_JOB_HOST}
        job = (
            (type(host), attributes, sender.tokens.of(host)),
            list(map(sender.tokens.of, (worker._task, worker._loader, manager))),
            context.key,
            worker.worker_id if WORKERS_HAVE_QUEUES else None,
            self._variables.pack(str(host.name), worker._task_vars, pickles, may_fork),
            graph.identities(worker._task_vars),
        )
        return sender.packer.dumps(job), pickles


def unpack(blob: bytes) -> Dict[str, Any]:
    host, tokens, context_key, worker_id, packed, identities = pickle.loads(blob)
    task_vars = variables.unpack(*packed)
    RECEIVER.task_vars, RECEIVER.task_identities = task_vars.copy(), dict(identities)
    task, loader, manager = (RECEIVER.wake(RECEIVER.node(token)) for token in tokens)
    return {
        "_host": RECEIVER.stand_in(*host),
        "_task": task,
        "_loader": loader,
        "_variable_manager": manager,
        "_play_context": RECEIVER.get(context_key),
        "_task_vars": task_vars,
        "worker_id": worker_id,
    }


def _lineage(task: Any) -> List[Any]:
    """The task and what it inherits from, which results and includes change as the play goes."""
    found = {}
    node = task
    while node is not None:
        attributes = vars(node)
        for related in (node, attributes.get("_role"), attributes.get("_play"), *(attributes.get("_dep_chain") or ())):
            if related is not None:
                found[id(related)] = related
        node = attributes.get("_parent")
    return list(found.values())
