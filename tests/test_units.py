"""Runs tests/unit in each Ansible's own Python, since the code under test imports Ansible."""

import re

import pytest

from harness import ROOT

UNITS = ROOT / "tests/unit"


@pytest.mark.each
@pytest.mark.parametrize("unit", sorted(path.stem for path in UNITS.glob("*.py")))
def test_unit(project, unit):
    run = project.run(project.ansible.python, UNITS / f"{unit}.py", guard=None)
    assert run.rc == 0 and re.search(r"^Ran [1-9]\d* tests .*\n+OK$", run.stderr, re.M)
