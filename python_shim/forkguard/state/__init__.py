"""Shows a spawned worker what a fork would have shown it."""


class Unfaithful(Exception):
    """The controller holds something that a spawned worker could not be given."""
