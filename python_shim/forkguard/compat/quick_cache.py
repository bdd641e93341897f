"""From 2.19 a persistent cache decodes a host's facts again each time that they are read."""

from typing import Any, Dict, Tuple

from ansible._internal._plugins._cache import PluginInterposer

from .. import patching
from ..state.fingerprint import CONTAINERS_ONLY, Fingerprint


def install() -> None:
    decoded: Dict[str, Tuple[Any, Any, Fingerprint]] = {}  # by key: the stored text, and its value as it was made

    def get(cache: Any, key: str) -> Any:
        stored = cache.__wrapped__.get(cache._get_key(key))
        text = stored[cache._PAYLOAD_KEY]
        known = decoded.get(key)
        if known is None or known[0] != text or not known[2].holds():
            value = cache._decode(stored)
            known = decoded[key] = (text, value, Fingerprint((value,), CONTAINERS_ONLY))
        return known[1]

    patching.replace(PluginInterposer, "get", get, patching.SPEED)
