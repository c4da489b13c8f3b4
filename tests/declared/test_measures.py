"""A declared model's measures, however it is solved."""

import numpy as np
import pytest

import markova
from markova.declared.staging.tuning import TUNING
from markova.limits import LIMITS
from tests.declared import shapes
from tests.declared.test_staging import FORCED, unchecked  # noqa: F401

SETTLING = {"settled_row": (0, 2**30, 2**30), "settled_states": (0, 2**30), "settling": (0.9, 1.1)}
COIN = {"state": {"x": {"max": 3}}, "random": {"up": "bernoulli(0.5)"}, "next": {"x": "min(x + up, 3)"}, "reward": 0}


@pytest.fixture(params=["listed", "staged"])
def either_way(request, unchecked, monkeypatch):  # noqa: F811
    TUNING.listing_work = 10**12 * (request.param == "listed")


def with_measures(seed):
    declaration = shapes.declaration(seed)
    amount = declaration.get("reward") or declaration["cost"]
    start = {name: given.get("values", [0])[0] for name, given in declaration["state"].items()} if seed % 2 else None
    drawn = " + ".join(["x0", *declaration["random"], *declaration["action"]])
    return declaration | {"measures": {"amount": amount, "drawn": f"abs({drawn} - 2)"}, "start": start}


def runs(declared):
    criteria = [{"horizon": 4, "discount": 0.8}] + [{"discount": 0.9}, {"average": True}] * (not declared.uses_stage)
    for criterion in criteria:
        yield markova.solve(declared, **criterion), criterion
        yield markova.evaluate(declared, "uniform", **criterion), criterion


def test_staged_measures_are_those_of_the_table(unchecked):  # noqa: F811
    compared = 0
    for seed in range(16):
        rng, TUNING.listing_work = np.random.default_rng(seed), 10**12
        try:
            expected = list(runs(declared := markova.declare(with_measures(seed))))
        except markova.InvalidModel:
            continue
        for name, values in (FORCED | SETTLING | {"listing_work": [0]}).items():
            setattr(TUNING, name, values[rng.integers(len(values))])
        for (listed, criterion), (found, _) in zip(expected, runs(declared), strict=True):
            assert found.status == listed.status == "converged", (seed, criterion)
            for solution in (listed, found):
                start = solution.start_value if seed % 2 else solution.values.sum() / max((~declared.terminal).sum(), 1)
                assert solution.measures["amount"].value == pytest.approx(start, abs=1e-5), (seed, criterion)
            if listed.policy is None or np.array_equal(listed.policy.positions, found.policy.positions):
                one, other, compared = listed.measures["drawn"], found.measures["drawn"], compared + 1
                assert abs(one.value - other.value) <= one.error_bound + other.error_bound, (seed, criterion)
                assert one.by_stage is None or other.by_stage == pytest.approx(one.by_stage, abs=1e-11)
    assert compared > 40


@pytest.mark.parametrize("kept", [0, 10**6])
def test_measures_may_read_the_stage(either_way, kept, monkeypatch):
    monkeypatch.setattr("markova.solving.declared.KEPT_NUMBERS", kept)
    model = markova.declare(COIN | {"measures": {"late": "stage * x + up"}, "start": {"x": 0}})
    assert markova.solve(model, horizon=4).measures["late"].by_stage == pytest.approx([0.5, 1, 2.5, 5])
    cut_short = markova.solve(model, horizon=4, max_iterations=2).measures["late"]
    assert abs(cut_short.value - 9) <= cut_short.error_bound
    with pytest.raises(markova.InvalidModel, match=r"measures/late.*needs a horizon"):
        markova.solve(model, discount=0.5)


def test_a_fault_in_a_measure_is_refused(either_way):
    with pytest.raises(markova.InvalidModel, match=r"measures/odds.*divides by zero.*'x': 2.*draws 1"):
        markova.solve(markova.declare(COIN | {"measures": {"odds": "1 / (x * up - 2)"}}), discount=0.5)


def test_gains_that_differ_are_never_passed_off_as_one(either_way, monkeypatch):
    declared = markova.declare({"state": {"x": {"max": 3}}, "measures": {"size": "x * x"}, "reward": 0})
    TUNING.settled_row = 0
    assert markova.solve(declared, average=True).measures["size"].value == pytest.approx(3.5)
    monkeypatch.setattr(LIMITS, "listed_outcomes", 0)
    size = (solution := markova.solve(declared, average=True)).measures["size"]
    assert (solution.status, abs(size.value - 3.5) <= size.error_bound) == ("precision_limit", True)
