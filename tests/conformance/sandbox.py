"""Runs one target in namespaces of its own: only loopback, a scratch home and /etc, and no process survives it."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from harness.environments import CACHE

TIME_LIMIT = 1200

# ansible-test scrubs the environment, so the guard comes in through a .pth file. Each
# target's folder is mounted at the one path which that file names.
CURRENT = CACHE / "conformance/current"
ACTIVATE = CURRENT / "activate.py"
# Python reads a virtualenv's .pth files more than once.
PTH = (
    "import os, sys; hasattr(sys, 'conformance_guarded') or "
    f"os.path.exists({str(ACTIVATE)!r}) and exec(open({str(ACTIVATE)!r}).read(), {{}})\n"
)
ENTER = """
set -e
ip link set lo up
mount --bind "$1" "$2"
mkdir "$1/etc"
mount -t tmpfs etc "$1/etc"
mkdir "$1/etc/upper" "$1/etc/work"
mount -t overlay etc -o "lowerdir=/etc,upperdir=$1/etc/upper,workdir=$1/etc/work" /etc
mount --bind "$1/passwd" /etc/passwd
mkdir -p test/results
mount -t tmpfs results test/results
shift 2
"$@"
exit  # so that this shell stays, as the init that reaps orphans
"""


def prepare(suite):
    CURRENT.mkdir(exist_ok=True)
    (suite.ansible.site_packages / "conformance.pth").write_text(PTH)


def make_home(suite, folder):
    home = folder / "home"
    (home / ".config/pip").mkdir(parents=True)
    settings = f"[global]\nno-index = true\nfind-links = {suite.wheels}\ndisable-pip-version-check = true\n"
    (home / ".config/pip/pip.conf").write_text(settings)
    # Some targets make a virtualenv, which sees the user's packages but not those of ours.
    user_site = home / ".local" / suite.ansible.site_packages.relative_to(suite.ansible.prefix)
    user_site.parent.mkdir(parents=True)
    user_site.symlink_to(suite.ansible.site_packages)
    # Ansible expands both ~ and ~root, and they must agree.
    passwd = re.sub(r"(?m)^root:.*$", f"root:x:0:0::{home}:/bin/sh", Path("/etc/passwd").read_text())
    (folder / "passwd").write_text(passwd)
    return home


def run_target(suite, target, folder, activation=None):
    """Return whether it passed, and its time. Its output is left in folder/log."""
    shutil.rmtree(folder, ignore_errors=True)
    env = {
        "PATH": f"{suite.ansible.bin}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "HOME": str(make_home(suite, folder)),
        "LC_ALL": "C.UTF-8",
        "PYTHONPATH": str(suite.source / "test/lib"),
    }
    if activation:
        (folder / ACTIVATE.name).write_text(activation)

    unshare = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    dies_with_us = ["setpriv", "--pdeathsig", "KILL"]
    command = [*dies_with_us, *unshare, "setsid", "sh", "-c", ENTER, "sh", folder, CURRENT, *suite.command(target)]
    began = time.monotonic()
    with open(folder / "log", "w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            passed = subprocess.run(command, cwd=suite.source, env=env, timeout=TIME_LIMIT, **streams).returncode == 0
        except subprocess.TimeoutExpired:
            print(f"\nended after {TIME_LIMIT} s", file=log)
            passed = False
    return passed, round(time.monotonic() - began, 1)
