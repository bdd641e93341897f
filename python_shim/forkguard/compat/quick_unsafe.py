"""Before 2.19 Ansible marks every fact unsafe twice for every task."""

from typing import Any, Dict, Tuple

from ansible.parsing.yaml.objects import AnsibleUnicode
from ansible.utils.unsafe_proxy import AnsibleUnsafeText, wrap_var
from ansible.vars import manager

from .. import patching
from ..speed import facts

_NEEDS_NO_MARK = frozenset((AnsibleUnsafeText, int, float, bool, type(None)))


def install() -> None:
    patching.replace(manager, "wrap_var", _wrap_facts, patching.SPEED)


def _wrap_facts(value: Any) -> Any:
    if value is facts.LastCopy.cleaned:
        # A fresh copy of facts that were marked a moment ago.
        return value
    return facts.marked(value, _wrap) if type(value) is dict and value else _wrap(value)


def _wrap(value: Any) -> Any:
    cls = type(value)
    if cls is dict:
        return {
            key if type(key) in _NEEDS_NO_MARK else wrap_var(key): item if type(item) in _NEEDS_NO_MARK else _wrap(item)
            for key, item in value.items()
        }
    if cls is list:
        return [item if type(item) in _NEEDS_NO_MARK else _wrap(item) for item in value]
    return wrap_var(value)


def reducers() -> Dict[type, Any]:
    return {AnsibleUnsafeText: _reduce_unsafe, AnsibleUnicode: _reduce_unicode}


def _reduce_unsafe(value: Any) -> Tuple[Any, ...]:
    return AnsibleUnsafeText, (str.__str__(value),)


def _reduce_unicode(value: Any) -> Tuple[Any, ...]:
    return AnsibleUnicode, (str.__str__(value),), vars(value) or None
