"""Approximations and simulators, through a job."""

import pytest

import markova
from markova_service.schemas.learning import LearnResult
from tests.service.support import MACHINE, answer, assert_fault, created, learn, result_of, rows, solve


def test_a_simulator_is_made_again_by_the_worker(api):
    options = {"method": "sarsa", "discount": 1, "steps": 20_000, "seed": 1, "approximation": {"kind": "tiles"}}
    result = result_of(api, created(learn(api, {"gymnasium": "MountainCar-v0"}, **options)))
    direct = markova.learn(markova.simulator("MountainCar-v0"), **options)
    assert LearnResult(**result).performance.mean_return == direct.performance.mean_return
    assert result["weights"] == direct.weights.tolist()
    assert result["config"]["approximation"]["low"] == [-1.2, -0.07]


def test_a_stored_policy_is_simulated_on_a_simulator_that_it_fits(api):
    options = {"method": "sarsa", "discount": 1, "steps": 200_000, "seed": 1, "approximation": {"kind": "tiles"}}
    tested = result_of(api, created(learn(api, {"builtin": "mountain_car"}, save_as="driver", **options)))[
        "performance"
    ]
    asked = {"model": {"builtin": "mountain_car"}, "policy_name": "driver", "seed": 0, "include": ["steps"]}
    simulated = answer(api.post("/v1/simulate", json=asked | {"max_listed_steps": 300}))
    assert simulated["mean_return"] == pytest.approx(tested["mean_return"], abs=4 * tested["std_error"])
    steps = simulated["steps"]
    assert answer(api.post("/v1/policies/driver/act", json={"states": steps["state"]}))["actions"] == steps["action"]
    for other in ("cart_pole", "forest"):
        refused = api.post("/v1/simulate", json=asked | {"model": {"builtin": other}})
        assert_fault(refused, "This policy", pointer="/policy_name")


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
