"""The wheel of the working tree, for tests that install it as a user would."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.environments import CACHE, ROOT, locked

SOURCES = [
    "cmd",
    "plugin",
    "sidecar",
    "python_shim",
    "go.mod",
    "go.sum",
    "setup.py",
    "pyproject.toml",
    "MANIFEST.in",
    "LICENSE",
]


def source_files():
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard", *SOURCES], cwd=ROOT, text=True
    )
    return sorted(name for name in listed.split("\0") if (ROOT / name).is_file())


def copy_source(folder):
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def wheel():
    """Built once for each state of the source, by way of the source distribution."""
    digest = hashlib.sha256(b"".join(name.encode() + (ROOT / name).read_bytes() for name in source_files()))
    folder = CACHE / "wheels" / digest.hexdigest()[:12]
    with locked("wheel"):
        if not list(folder.glob("*.whl")):
            with tempfile.TemporaryDirectory() as source:
                subprocess.run(
                    [sys.executable, "-m", "build", "--outdir", folder, copy_source(Path(source))], check=True
                )
    return next(folder.glob("*.whl"))
