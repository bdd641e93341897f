"""A short run of `make chaos`."""

import pytest

from chaos.faults import play_round


@pytest.mark.once
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_faults_break_no_promise(ansible, seed):
    tally = play_round(ansible, seed, most_faults=12, steps=12)
    assert not tally.problems, "\n".join(tally.problems)
    assert tally.faults
