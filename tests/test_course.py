"""The course's examples as they are printed, and what it says of each."""

import io
from contextlib import redirect_stdout
from types import SimpleNamespace

import numpy as np
import pytest

from tests.manual import assert_shown, examples, run


@pytest.fixture(scope="module")
def course(server):
    """The names that the examples define, and what each printed beside what the page shows."""
    names, outputs = {}, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        for language, command, form, shown in examples("docs/course.md", server):
            with redirect_stdout(io.StringIO()) as printed:
                exec(command, names) if language == "python" else print(run(language, command))
            outputs.append((printed.getvalue(), form, shown))
    with names["client"]:
        yield SimpleNamespace(**names, outputs=outputs)


def test_each_example_prints_what_follows_it(course):
    assert len(course.outputs) == 8
    for output in course.outputs:
        assert_shown(*output)


def test_value_iteration_contracts_and_carries_reward_back_a_state_at_a_time(course):
    iterates = np.array(course.by_values["iterates"]["values"])
    errors = abs(iterates - course.by_policies["values"]).max(axis=1)
    assert (errors[1:] <= 0.9 * errors[:-1] + 1e-12).all()
    richer = {"builtin": "forest", "parameters": {"states": 6, "wait_reward": 40}}
    other = course.client.solve(richer, discount=0.9, method="value_iteration", include=["iterates"])
    reached = np.array(other["iterates"]["values"][:4]) != iterates[:4]
    assert reached.argmax(axis=1).tolist() == [5, 4, 3, 2]


def test_policy_iteration_only_improves(course):
    assert (np.diff(course.by_policies["iterates"]["values"], axis=0) >= -1e-12).all()
    assert course.by_policies["iterations"] <= 6
    assert course.by_policies.policy == course.by_values.policy


def test_robbins_monro_has_the_variance_that_theory_gives(course):
    errors = {beta: job.result()["runs"]["trace"]["msve"][-1] for beta, job in course.means.items()}
    # The mean of 200 squared normal errors has a relative deviation of 0.1.
    assert errors == pytest.approx({beta: 1000**-beta / (1 if beta == 1 else 2) for beta in errors}, rel=0.35)
    assert min(errors, key=errors.get) == 1


def test_td_beats_monte_carlo(course):
    td, monte_carlo = (course.walks[method].result()["runs"] for method in ("td", "monte_carlo"))
    assert td["trace"]["msve"][-1] < monte_carlo["trace"]["msve"][-1] / 2
    assert td["trace_upper"]["msve"][-1] < monte_carlo["trace_lower"]["msve"][-1]


def test_sarsa_goes_round_and_earns_more(course):
    sarsa, q_learning = (job.result() for job in course.cliffs.values())
    along_the_edge = dict.fromkeys(range(24, 35), "right") | {36: "up", 35: "down"}
    assert along_the_edge.items() <= q_learning.policy.items()
    assert sarsa.policy[24] == "up"
    assert min(sarsa["runs"]["mean_return"]) > max(q_learning["runs"]["mean_return"])


def test_the_batch_methods_balance_the_pendulum(course):
    assert len(course.lspi["weights"]) == 3 * 10
    assert course.lspi["performance"]["mean_length"] == 3000
    assert course.fitted["performance"]["mean_length"] > 100 * course.fitted["steps"] / course.fitted["episodes"]
