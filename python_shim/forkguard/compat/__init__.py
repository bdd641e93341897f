"""Everything that differs between Ansible versions."""

from ansible.release import __version__

from .base import Era

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
OLDEST = (2, 9)
NEWEST = (2, 22)
IS_KNOWN = VERSION <= NEWEST
# Earlier, `retries` has a default, and counts only beside `until`.
REPEATING_KEYWORDS = ("loop", "until", "retries") if VERSION >= (2, 16) else ("loop", "until")
SSH_PASSWORD_IS_IN_SHARED_MEMORY = VERSION >= (2, 19)


def _choose() -> Era:
    if VERSION >= (2, 22):
        from .masking import Masking

        return Masking()
    if VERSION >= (2, 21):
        from .unified import Unified

        return Unified()
    if VERSION >= (2, 19):
        from .tagged import Tagged

        return Tagged()
    from .unsafe import PlainQueue, Unsafe

    return Unsafe() if VERSION >= (2, 11) else PlainQueue()


ERA = _choose()
