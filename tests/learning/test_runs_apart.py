"""An experiment's runs give the same result however they are shared out."""

import pytest

from markova import from_log
from markova.learning import start
from markova.simulators import builtin
from tests.learning.support import assert_identical

LOG = {"state": [0, 1, 0, 1], "action": [0, 0, 1, 0], "next_state": [1, 0, 1, 1], "reward": [1, 0, 2, -1]}


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (lambda: builtin("cliff_walking"), {"steps": 3000, "method": "sarsa"}),
        (lambda: builtin("forest"), {"steps": 3000, "method": "fitted_q"}),
        (lambda: from_log(LOG), {"passes": 500, "method": "q_learning"}),
    ],
)
def test_runs_that_are_handed_on_half_done_and_then_joined_change_nothing(problem, options):
    def new():
        return start(problem(), options | {"discount": 0.9, "runs": 5, "seed": 1})

    first, joined = new(), new()
    first.advance(1e-4)
    assert 0 < first.progress < 1
    for runs in (range(3, 5), range(1), range(1, 3)):
        part = new().only(runs)
        part.restore(first.only(runs).checkpoint())
        while not part.done:
            part.advance()
        joined.only(runs).restore(part.checkpoint())
    assert joined.done
    assert_identical(joined.result(), new().finish())


def test_runs_that_may_start_over_together_stay_together():
    assert start(from_log(LOG), {"discount": 0.9, "method": "q_learning", "runs": 5}).independent_runs == 1
