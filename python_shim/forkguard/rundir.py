"""The run's private directory, which logind or a cleaner may remove at any moment.

The controller then makes a successor, whose name extends the first one's, so every process goes on naming the
directory by its first path. No name is made twice, and none is trusted: another user may have taken a lost one.
"""

import contextlib
import glob
import os
import socket
import stat
import time
from typing import Iterator

# Not TMPDIR, which may be full, or too long for a socket's name.
PARENTS = ("/dev/shm", "/tmp")
LISTENER = "workers"
_PATIENCE_SECONDS = 3.0


def is_ours(folder: str) -> bool:
    try:
        info = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(info.st_mode) and info.st_uid == os.geteuid()


def open_file(run_dir: str, name: str, flags: int) -> int:
    for folder in _candidates(run_dir, _PATIENCE_SECONDS):
        with contextlib.suppress(FileNotFoundError):
            held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if is_ours(folder):
                    return os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=held)
            finally:
                os.close(held)
    raise FileNotFoundError("%s is gone from %s" % (name, run_dir))


def connect(run_dir: str, name: str, patience: float = _PATIENCE_SECONDS) -> socket.socket:
    for folder in _candidates(run_dir, patience):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(None)
        # A directory that is ours now was ours at the connect.
        if not connection.connect_ex(os.path.join(folder, name)) and is_ours(folder):
            return connection
        connection.close()
    raise ConnectionRefusedError("nothing listens in %s" % run_dir)


def _candidates(first: str, patience: float) -> Iterator[str]:
    """The directory or its successors, again and again, until the controller has had time to make one."""
    give_up = time.monotonic() + patience
    while True:
        yield from filter(is_ours, [first])
        for parent in PARENTS:
            yield from filter(is_ours, glob.glob(os.path.join(parent, os.path.basename(first) + "-*")))
        if time.monotonic() >= give_up:
            return
        time.sleep(0.02)
