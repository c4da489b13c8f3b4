"""Approximations and simulators, through a job."""

import pytest

import markova
from markova_service.schemas.learning import LearnResult
from tests.service.support import MACHINE, assert_fault, created, learn, result_of, rows, solve


def test_a_simulator_is_made_again_by_the_worker(api):
    options = {"method": "sarsa", "discount": 1, "steps": 20_000, "seed": 1, "approximation": {"kind": "tiles"}}
    result = result_of(api, created(learn(api, {"gymnasium": "MountainCar-v0"}, **options)))
    direct = markova.learn(markova.simulator("MountainCar-v0"), **options)
    assert LearnResult(**result).performance.mean_return == direct.performance.mean_return
    assert result["weights"] == direct.weights.tolist()
    assert result["config"]["approximation"]["low"] == [-1.2, -0.07]


def test_a_batch_method_reports_its_fit(api):
    result = result_of(api, created(learn(api, {"transitions": rows(MACHINE)}, method="lspi", steps=100_000)))
    assert LearnResult(**result).fit.status == "converged"
    assert result["exact"]["policy_loss"] == pytest.approx(0, abs=1e-5)


def test_solve_points_to_the_learners(api):
    assert_fault(solve(api, {"builtin": "warehouse"}), "/v1/learn", pointer="/model/builtin")


@pytest.mark.parametrize(
    ("approximation", "mention", "pointer"),
    [
        (None, "tiles", "/approximation"),
        ({"kind": "tile"}, "tiles", "/approximation"),
        ({"kind": "tiles", "tilings": 0}, "greater", "/approximation/tilings"),
        ({"kind": "features", "vectors": {"a": ["x"]}}, "number", "/approximation/vectors/a/0"),
    ],
)
def test_faults_point_into_the_approximation(api, approximation, mention, pointer):
    assert_fault(learn(api, {"builtin": "pendulum"}, approximation=approximation), mention, pointer=pointer)
