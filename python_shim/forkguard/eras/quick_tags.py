"""From 2.19 Ansible tags every fact, and from 2.20 every variable, as deprecated for every task."""

from typing import Any, Dict, Tuple

from ansible.module_utils._internal import _datatag
from ansible.vars import manager

_TAGGED = {
    str: _datatag._AnsibleTaggedStr,
    int: _datatag._AnsibleTaggedInt,
    list: _datatag._AnsibleTaggedList,
    dict: _datatag._AnsibleTaggedDict,
}
_ALREADY_TAGGED = frozenset(_TAGGED.values())
_NEVER_TAGGED = frozenset((bool, type(None)))


class _Tagger:
    """Does for the commonest types what the tag's own `tag` does, without its checks on the tag."""

    def __init__(self, tag: Any) -> None:
        self._tag = tag
        self._alone = _datatag._AnsibleTagsMapping({type(tag): tag})

    def tag(self, value: Any) -> Any:
        cls = type(value)
        tagged_type = _TAGGED.get(cls)
        if tagged_type is not None:
            tagged, tags = tagged_type(value), self._alone
        elif cls in _ALREADY_TAGGED:
            tagged, tags = cls(value), _datatag._AnsibleTagsMapping(value._ansible_tags_mapping)
            tags.update(self._alone)
        else:
            return value if cls in _NEVER_TAGGED else self._tag.tag(value)
        tagged._ansible_tags_mapping = tags
        return tagged


def install() -> None:
    for name in ("_DEPRECATE_VARS", "_DEPRECATE_TOP_LEVEL_FACT_TAG"):
        if hasattr(manager, name):
            setattr(manager, name, _Tagger(getattr(manager, name)))


def reducers() -> Dict[type, Any]:
    """Quicker to pickle than through the slots of a subclass."""

    def reduce_text(value: Any) -> Tuple[Any, ...]:
        return _tagged_text, (str.__str__(value), value._ansible_tags_mapping)

    return {_datatag._AnsibleTaggedStr: reduce_text}


def _tagged_text(text: str, tags: Any) -> Any:
    tagged = _datatag._AnsibleTaggedStr(text)
    tagged._ansible_tags_mapping = tags
    return tagged
