"""Shows a spawned worker what a fork would have shown it."""

import signal

# Each worker is told whether the controller ignores these. It has the other signals' handling by descent.
CARRIED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP)


class Unfaithful(Exception):
    """The controller holds something that a spawned worker could not be given."""


def reason_for(error: Exception) -> str:
    """Why a task must be forked. The text of anyone else's error may quote a variable."""
    if isinstance(error, Unfaithful):
        return str(error)
    return "forkguard could not prepare the task (%s)" % type(error).__name__
