"""A set's order follows its elements' hashes, so a worker needs the controller's. The sidecar sees to that."""

import contextlib

from .compat import python

# Equal in two processes only if they hash text, and None, alike.
PROBE = hash(("forkguard", None))
DIFFER = "the template could not be given the controller's hash seed, on which the order of a set depends"
_SECRET_BYTES = 24


def for_sidecar() -> str:
    """Python's secret, and None's address where that is its hash."""
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        import ctypes

        secret = (ctypes.c_char * _SECRET_BYTES).in_dll(ctypes.pythonapi, "_Py_HashSecret")
        return "%s %d" % (secret.raw.hex(), id(None) if python.NONE_HASHES_ITS_ADDRESS else 0)
    return ""
