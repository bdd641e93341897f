"""Pickles the controller's objects, with tokens in place of nodes."""

import copyreg
import itertools
import pickle
import types
import weakref
from operator import methodcaller
from typing import Any, Callable, Dict, Optional, Tuple

from ansible.plugins.loader import PluginLoader, get_all_plugin_loaders
from ansible.utils.display import Display
from ansible.vars.hostvars import HostVars

from .. import wire
from ..compat.running import ADAPTER
from ..thirdparty import origin
from . import Unfaithful, graph, receiver

Reducer = Callable[[Any], Any]
_own_reducer = methodcaller("__reduce_ex__", pickle.HIGHEST_PROTOCOL)


class Tokens:
    """Numbers nodes in the order they are met, without keeping them alive."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._by_id: Dict[int, int] = {}
        self._nodes: Dict[int, Any] = {}

    def of(self, node: Any) -> int:
        identity = id(node)
        token = self._by_id.get(identity)
        if token is None:
            token = self._by_id[identity] = next(self._numbers)

            def forget(_: Any) -> None:
                del self._nodes[self._by_id.pop(identity)]

            self._nodes[token] = weakref.ref(node, forget)
        return token

    def node(self, token: int) -> Optional[Any]:
        reference = self._nodes.get(token)
        return reference and reference()


class Packer(Dict[type, Reducer]):
    """A pickle dispatch table that decides about each class when it first meets it."""

    def __init__(self, tokens: Tokens) -> None:
        super().__init__(copyreg.dispatch_table)
        self.update(ADAPTER.reducers())
        self._tokens = tokens
        self._by_base: Dict[Any, Reducer] = {graph.NODES: self._reduce_node, PluginLoader: _reduce_loader}
        self[types.MappingProxyType] = lambda proxy: (_mapping_proxy, (dict(proxy),))
        self[types.ModuleType] = lambda module: (_module, (module.__name__,))
        # Its own pickling drops the variable manager's links before 2.19.
        self[HostVars] = lambda hostvars: (_instance, (HostVars, vars(hostvars)))
        self[receiver.RemoteStore] = lambda store: (receiver.RemoteStore, store.place)
        self[Display] = lambda _: (Display, ())

    def __missing__(self, cls: type) -> Reducer:
        if issubclass(cls, type):
            raise KeyError(cls)
        reducer = next((reducer for base, reducer in self._by_base.items() if issubclass(cls, base)), _own_reducer)
        if reducer is _own_reducer and origin.of_class(cls) == origin.PLUGIN:
            raise Unfaithful("the task's data holds an instance of a plugin's own class, %s" % cls.__name__)
        self[cls] = reducer
        return reducer

    def dumps(self, value: Any) -> bytes:
        try:
            return wire.dumps_with(value, self)
        except Unfaithful:
            raise
        except Exception as error:
            # The text of other errors may quote the value.
            detail = str(error) if isinstance(error, TypeError) and "pickle" in str(error) else type(error).__name__
            raise Unfaithful("the task's data cannot be pickled (%s)" % detail) from error

    def _reduce_node(self, node: Any) -> Tuple[Any, ...]:
        return receiver.node, (self._tokens.of(node),)


def _reduce_loader(loader: Any) -> Tuple[Any, ...]:
    return _loader, (next(name for name, known in get_all_plugin_loaders() if known is loader),)


def _loader(name: str) -> Any:
    return dict(get_all_plugin_loaders())[name]


def _mapping_proxy(mapping: Dict[Any, Any]) -> Any:
    return types.MappingProxyType(mapping)


def _module(name: str) -> Any:
    return __import__(name, fromlist=["__name__"])


def _instance(cls: Any, attributes: Dict[str, Any]) -> Any:
    instance = cls.__new__(cls)
    vars(instance).update(attributes)
    return instance
