"""The part of forkguard that runs inside Ansible."""

VERSION = "0.1.0"


class GuardError(Exception):
    """The run cannot be guarded. The text names the cause and the remedy."""
