"""Shares a test's modes, parameters and Ansible versions out among runs, so that each pair gets its turn."""

import subprocess
import zlib

from harness.environments import ROOT, SUPPORTED, release

MODES = ("spawn", "watch")


def commit():
    """The commit's code alone, so that a run can be repeated after a rebase or a change to the docs."""
    command = ["git", "rev-parse", "HEAD:python_shim", "HEAD:sidecar", "HEAD:tests"]
    try:
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    except FileNotFoundError:
        return ""


def is_second_mode(item):
    """A test that has the `mode` fixture runs in one mode with the quick tests, and in the other with the slow ones."""
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return params.get("mode") == MODES[_turn(item.originalname, params.get("ansible")) % 2]


def other_variants(items, seed):
    """All but one of each test's sets of parameters, on each version. The next version gets the next set."""
    variants = {}
    for item in items:
        if "ansible" in item.fixturenames and not any(map(item.get_closest_marker, ("each", "slow"))):
            variants.setdefault((item.path.name, item.originalname, _chosen_version(item)), []).append(item)
    for (file, test, version), same_test in variants.items():
        turn = _turn(seed, file, test) + (SUPPORTED.index(version) if version else 0)
        yield from (item for n, item in enumerate(same_test) if n != turn % len(same_test))


def out_of_turn(items, variants, seed, one_in):
    """All but one in so many of each test's repeats: on an older version, or with one of these sets of parameters."""
    tests = {}
    for item in items:
        tests.setdefault((item.path.name, item.originalname), []).append(item)
    for test, same_test in tests.items():
        newest = max(filter(None, map(_chosen_version, same_test)), key=release, default=None)
        repeats = (item for item in same_test if item in variants or _chosen_version(item) != newest)
        yield from (item for n, item in enumerate(repeats) if (_turn(seed, *test) + n) % one_in)


def _chosen_version(item):
    """None for a test that needs no Ansible, or names its own versions."""
    mark = item.get_closest_marker("ansible")
    return item.callspec.params["ansible"] if "ansible" in item.fixturenames and not (mark and mark.args) else None


def _turn(*words):
    return zlib.crc32(" ".join(map(str, words)).encode())
