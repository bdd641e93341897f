"""From 2.19 Ansible tags every fact, and from 2.20 every variable, as deprecated for every task."""

import functools
import operator
from typing import Any, Dict, Tuple

from ansible._internal._datatag._tags import Origin, TrustedAsTemplate
from ansible.module_utils._internal import _datatag
from ansible.vars import manager

from .. import patching
from ..speed.facts import QUICK_COPIES, LastCopy

_MOST_ORIGINS = 4000
_SHORT_TEXT = 128
_place = operator.attrgetter("path", "description", "line_num", "col_num")
_set = object.__setattr__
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


class _FactTagger(_Tagger):
    def tag(self, value: Any) -> Any:
        tagged = _Tagger.tag(self, value)
        LastCopy.promoted.append(tagged)
        return tagged


def _copy(value: Any) -> Any:
    copy = type(value)(value)
    copy._ansible_tags_mapping = value._ansible_tags_mapping
    return copy


def install() -> None:
    QUICK_COPIES[_datatag._AnsibleTaggedDict] = _copy
    for name, tagger in (("_DEPRECATE_VARS", _Tagger), ("_DEPRECATE_TOP_LEVEL_FACT_TAG", _FactTagger)):
        if hasattr(manager, name):
            patching.replace(manager, name, tagger(getattr(manager, name)), patching.SPEED)


def reducers() -> Dict[type, Any]:
    """Text from a playbook has an origin, a frozen dataclass that takes ten times longer to pickle than the text."""
    return {_datatag._AnsibleTaggedStr: _reduce_text, Origin: lambda origin: (_origin, _place(origin))}


def _reduce_text(value: Any) -> Tuple[Any, ...]:
    tags = value._ansible_tags_mapping
    origin = tags.get(Origin)
    is_trusted = TrustedAsTemplate in tags
    if origin is None or len(tags) > 1 + is_trusted:
        return _tagged_text, (str.__str__(value), tags)
    make = _shared_text_from if len(value) <= _SHORT_TEXT else _text_from
    return make, (str.__str__(value), is_trusted, *_place(origin))


def _tagged_text(text: str, tags: Any) -> Any:
    tagged = _datatag._AnsibleTaggedStr(text)
    tagged._ansible_tags_mapping = tags
    return tagged


def _text_from(text: str, *mark: Any) -> Any:
    tagged = _datatag._AnsibleTaggedStr(text)
    tagged._ansible_tags_mapping = _tags_for(mark)
    return tagged


@functools.lru_cache(maxsize=_MOST_ORIGINS)
def _shared_text_from(text: str, *mark: Any) -> Any:
    """Most text comes again with every job, and neither it nor its tags can change."""
    return _text_from(text, *mark)


@functools.lru_cache(maxsize=_MOST_ORIGINS)
def _tags_for(mark: Tuple[Any, ...]) -> Any:
    tags = _datatag._AnsibleTagsMapping({Origin: _origin(*mark[1:])})
    if mark[0]:
        tags[TrustedAsTemplate] = TrustedAsTemplate()
    return tags


def _origin(path: Any, description: Any, line: Any, column: Any) -> Any:
    # Its constructor would validate again what the other process's has.
    origin = object.__new__(Origin)
    _set(origin, "path", path)
    _set(origin, "description", description)
    _set(origin, "line_num", line)
    _set(origin, "col_num", column)
    return origin
