"""A large public collection of roles, with its own filters and lookups."""

import collections
import re

import pytest

from harness import debops


def outcomes(run):
    return re.findall(r"^(?:TASK \[.*\]|(?:ok|changed|skipping|fatal|failed|included): \S+)", run.stdout, re.M)


@pytest.mark.slow
@pytest.mark.timeout(2400)
@pytest.mark.ansible("2.22")
@pytest.mark.beside("debops", *debops.PACKAGES)
def test_the_common_roles_check_as_on_stock_and_are_mostly_spawned(project):
    command = debops.fill(project)

    guarded = project.run(*command, guard="callback", env={"FORKGUARD_NOTICE_AFTER": 0}, timeout=1100)
    stock = project.run(*command, guard=None, timeout=1100)

    assert (guarded.rc, guarded.recap) == (stock.rc, stock.recap)
    assert outcomes(guarded) == outcomes(stock)
    tasks = project.recorded_tasks()
    forks = collections.Counter(task["forked_for"] for task in tasks if task["watched"])
    print(f"{len(tasks) - forks.total()} of {len(tasks)} tasks spawned; {stock.recap}; forked: {dict(forks)}")
    assert len(tasks) > 500 and forks.total() <= len(tasks) / 10
