"""Turns the attributes of a WorkerProcess into a job, and back."""

import pickle
from typing import Any, Dict, List, Tuple

from . import graph, variables
from .library import Library, Parcel
from .sets import SetWatch
from .shelf import SHELF


class JobPacker:
    def __init__(self, library: Library, sets: SetWatch) -> None:
        self._library = library
        self._variables = variables.VariablePacker(library, sets)

    def pack(self, worker: Any, may_fork: bool) -> Tuple[bytes, List[Parcel]]:
        """The job's own pickle, and the parcels that its worker must hold."""
        library = self._library
        library.sweep()
        host, manager = worker._host, worker._variable_manager
        context = library.value(worker._play_context)
        parcels = [context, *map(library.node, (worker._loader, manager, *_lineage(worker._task)))]
        attributes = {name: value for name, value in vars(host).items() if name not in graph.DEFERRED_OF_JOB_HOST}
        job = (
            (type(host), attributes, library.tokens.of(host)),
            list(map(library.tokens.of, (worker._task, worker._loader, manager))),
            context.key,
            getattr(worker, "worker_id", None),
            self._variables.pack(str(host.name), worker._task_vars, parcels, may_fork),
            graph.identities(worker._task_vars),
        )
        return library.packer.dumps(job), parcels


def unpack(blob: bytes) -> Dict[str, Any]:
    host, tokens, context_key, worker_id, packed, identities = pickle.loads(blob)
    task_vars = variables.unpack(*packed)
    SHELF.task_vars, SHELF.task_identities = task_vars.copy(), dict(identities)
    task, loader, manager = (SHELF.wake(SHELF.node(token)) for token in tokens)
    return {
        "_host": SHELF.stand_in(*host),
        "_task": task,
        "_loader": loader,
        "_variable_manager": manager,
        "_play_context": SHELF.get(context_key),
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
