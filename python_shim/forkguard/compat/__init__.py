"""Everything that differs between versions of Ansible, Python and Mitogen. This file imports next to nothing."""

from ansible.release import __version__

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
OLDEST = (2, 9)
NEWEST = (2, 22)
IS_KNOWN = VERSION <= NEWEST

CALLBACKS_SETTING = "CALLBACKS_ENABLED" if VERSION >= (2, 11) else "DEFAULT_CALLBACK_WHITELIST"
# Earlier, `retries` has a default, and counts only beside `until`.
REPEATING_KEYWORDS = ("loop", "until", "retries") if VERSION >= (2, 16) else ("loop", "until")
HAS_ROUTING = VERSION >= (2, 10)  # and a context for each plugin search
FILTER_SEARCH_HAS_CONTEXT = VERSION >= (2, 14)
INVENTORY_ADDS_HOSTS = VERSION >= (2, 14)  # rather than the strategy
WORKERS_HAVE_QUEUES = VERSION >= (2, 15)  # and ids
HAS_BREAK_WHEN = VERSION >= (2, 18)
HAS_INTERNAL_PACKAGE = SSH_PASSWORD_IS_IN_SHARED_MEMORY = VERSION >= (2, 19)
