"""The adapter for the Ansible that is running."""

from .adapter import Adapter
from .versions import VERSION


def _choose() -> Adapter:
    if VERSION >= (2, 22):
        from .ansible_2_22 import From2_22

        return From2_22()
    if VERSION >= (2, 21):
        from .ansible_2_21 import From2_21

        return From2_21()
    if VERSION >= (2, 19):
        from .ansible_2_19 import From2_19

        return From2_19()
    from .ansible_2_9 import From2_9, From2_11

    return From2_11() if VERSION >= (2, 11) else From2_9()


ADAPTER = _choose()
