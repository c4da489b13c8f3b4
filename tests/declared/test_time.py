"""Declared durations and events, against closed forms and the same models as tables."""

import re
from math import exp

import numpy as np
import pytest

from markova import declare, evaluate, from_table, solve
from markova.errors import InvalidInput

CRITERIA = [{"discount": 0.9}, {"discount": 1}, {"average": True}]

ADMISSION = {
    "constants": {"room": 12},
    "state": {"present": {"max": "room"}},
    "action": {"admit": {"max": 1}},
    "allowed": "present + admit <= room",
    "events": {
        "arrives": {
            "rate": 2,
            "next": {"present": "present + admit"},
            "measures": {"lost": "1 - admit"},
            "cost": "6 * lost",
        },
        "leaves": {"rate": "3 * (present > 0)", "next": {"present": "present - 1"}},
    },
    "measure_rates": {"length": "present"},
    "cost_rate": "length",
    "start": {"present": 0},
}
WEAR = {
    "state": {"wear": {"max": 2}},
    "action": {"mend": {"max": 1}},
    "random": {"days": "choice([1, 4], [0.75, 0.25])", "worse": "bernoulli(0.5)"},
    "next": {"wear": "0 if mend and days > 1 else min(wear + worse, 2)"},
    "terminated": "wear == 2 and worse",
    "duration": "days if mend else 0.5",
    "reward": "3 - wear - mend * days",
    "measures": {"work": "mend * days"},
}


def wear_as_a_table():
    rows = [
        {"state": wear, "action": mend, "next_state": 0 if mend and days > 1 else min(wear + worse, 2)}
        | {"probability": chance / 2, "terminated": wear == 2 and worse == 1, "duration": days if mend else 0.5}
        | {"reward": 3 - wear - mend * days, "work": mend * days}
        for wear, mend, worse in np.ndindex(3, 2, 2)
        for days, chance in [(1, 0.75), (4, 0.25)]
    ]
    return from_table(rows, measures=["work"])


def with_event(name, **changes):
    return ADMISSION | {"events": ADMISSION["events"] | {name: ADMISSION["events"].get(name, {}) | changes}}


def assert_alike(found, expected):
    assert found.status == "converged"
    assert found.values == pytest.approx(expected.values, abs=2e-6)
    for name, measure in expected.measures.items():
        assert found.measures[name].value == pytest.approx(measure.value, abs=2e-6)


def test_admission_has_naors_threshold():
    def under_limit(limit):
        shares = (2 / 3) ** np.arange(limit + 1) / sum((2 / 3) ** np.arange(limit + 1))
        length, lost = shares @ np.arange(limit + 1), 2 * shares[-1]
        return length + 6 * lost, length, lost, limit

    cost, length, lost, limit = min(map(under_limit, range(13)))
    found = solve(declare(ADMISSION), average=True)
    measures = [found.measures[name].value for name in ("length", "lost")]
    assert [found.start_value, *measures] == pytest.approx([cost, length, lost], abs=1e-6)
    assert found.policy.objects().index({"admit": 0}) == limit


@pytest.mark.parametrize("options", CRITERIA, ids=str)
def test_a_drawn_duration_stays_with_its_outcome(options):
    assert_alike(solve(declare(WEAR), **options), solve(wear_as_a_table(), **options))
    assert_alike(evaluate(declare(WEAR), "uniform", **options), evaluate(wear_as_a_table(), "uniform", **options))


@pytest.mark.parametrize("duration", ["2", "x + 1", "d + 1", "d + e + 1"])
@pytest.mark.parametrize("arrival", ["x", "d"])
def test_a_duration_may_read_anything_or_nothing(duration, arrival):
    declared = {"state": {"x": {"max": 1}}, "random": {"d": "bernoulli(0.5)", "e": "bernoulli(0.5)"}, "reward": "x + 1"}
    rows = [
        {
            "state": x,
            "action": 0,
            "next_state": eval(arrival, names),
            "duration": eval(duration, names),
            "reward": x + 1,
        }
        for x, d, e in np.ndindex(2, 2, 2)
        for names in [{"x": x, "d": d, "e": e}]
    ]
    found = solve(declare(declared | {"next": {"x": arrival}, "duration": duration}), discount=0.5)
    table = from_table([row | {"probability": 0.25} for row in rows])
    assert found.values == pytest.approx(solve(table, discount=0.5).values, abs=2e-6)


@pytest.mark.parametrize("options", CRITERIA, ids=str)
def test_events_draw_end_share_measures_and_may_all_be_still(options):
    declared = {
        "state": {"stock": {"max": 3}},
        "action": {"open": {"max": 1}},
        "random": {"batch": "uniform_integer(1, stock)"},  # a fault where there is no stock, and no sale
        "events": {
            "sale": {
                "rate": "open * stock",
                "next": {"stock": "stock - batch"},
                "reward": "5 * batch",
                "measures": {"gone": "batch"},
            },
            "fire": {"rate": "0.5 * open", "terminated": True, "reward": -2, "measures": {"gone": "stock"}},
        },
        "reward_rate": "-open",
        "measure_rates": {"hours": "open"},
    }
    cells = [(stock, 0, stock, 0, 0, 0, False) for stock in range(4)]
    cells += [(stock, 1, stock, 0.5, -2, stock, True) for stock in range(4)]
    cells += [(stock, 1, stock - n, 1, 5 * n, n, False) for stock in range(4) for n in range(1, stock + 1)]
    names = ("state", "action", "next_state", "rate", "event_reward", "gone", "terminated")
    rows = [dict(zip(names, row, strict=True)) | {"reward_rate": -row[1], "hours": row[1]} for row in cells]
    table = from_table(rows, measures=["gone"], measure_rates=["hours"])
    assert_alike(solve(declare(declared), **options), solve(table, **options))
    assert_alike(evaluate(declare(declared), "uniform", **options), evaluate(table, "uniform", **options))


def test_a_network_listed_in_several_batches_has_its_product_form():
    """Jackson's theorem, for three servers in a ring with 150 customers."""
    speeds, first = np.array([1, 1.02, 1.05]), np.indices((151, 151)).reshape(2, -1)
    present = np.vstack([first, 150 - first.sum(0)])[:, first.sum(0) <= 150]
    ring = {
        "state": {"a": {"max": 150}, "b": {"max": 150}},
        "action": {"unused": {"max": 15}},
        "valid": "a + b <= 150",
        "events": {
            "a": {"rate": "1 * (a > 0)", "next": {"a": "a - 1", "b": "b + 1"}},
            "b": {"rate": "1.02 * (b > 0)", "next": {"b": "b - 1"}},
            "c": {"rate": "1.05 * (a + b < 150)", "next": {"a": "a + 1"}},
        },
        "cost_rate": "a",
    }
    found = evaluate(declare(ring), policy_rule={"unused": 0}, average=True)
    assert found.values == pytest.approx(np.average(present[0], weights=np.exp(-np.log(speeds) @ present)), abs=1e-6)


def test_a_chain_of_events_is_discounted_by_time():
    chain = {"state": {"on": {"max": 1}}, "events": {"stops": {"rate": "2 * on", "next": {"on": 0}, "cost": 7}}}
    found = evaluate(declare(chain | {"cost_rate": "3 - on"}), discount=exp(-0.5))
    assert found.values == pytest.approx([6, (2 + 2 * (7 + 6)) / 2.5])


@pytest.mark.parametrize(
    ("declaration", "path", "words"),
    [
        (ADMISSION | {"cost": 1}, ("cost",), "cost_rate.*event's cost"),
        (ADMISSION | {"next": {"present": 0}}, ("next",), "its own next"),
        (ADMISSION | {"duration": 1}, ("duration",), "does not go with events"),
        (ADMISSION | {"measures": {"m": 1}}, ("measures",), "measure_rates"),
        (ADMISSION | {"reward_rate": 1}, ("cost_rate",), "only rewards or only costs"),
        (ADMISSION | {"cost_rate": "1 / present"}, ("cost_rate",), "divides by zero.*'present': 0"),
        (ADMISSION | {"measure_rates": {"length": "log(present)"}}, ("measure_rates", "length"), "no log"),
        (ADMISSION | {"cost_rate": "stage"}, ("cost_rate",), "timed model takes none"),
        (with_event("leaves", rate="2 - present"), ("events", "leaves", "rate"), "0 or more.*in state.*with action"),
        (with_event("leaves", rate=3), ("events", "leaves", "next", "present"), "would be -1.*'present': 0"),
        (with_event("leaves", rate="d") | {"random": {"d": "poisson(1)"}}, ("events", "leaves", "rate"), "a draw"),
        (with_event("leaves", cost="lost"), ("events", "leaves", "cost"), "lost"),
        (
            with_event("leaves", measures={"m": "1 / (present - 2)"}),
            ("events", "leaves", "measures", "m"),
            "'present': 2",
        ),
        (ADMISSION | {"valid": "present != 3"}, ("events", "(arrives|leaves)", "next"), "not valid"),
        (WEAR | {"cost_rate": 1}, ("cost_rate",), "needs events"),
        (WEAR | {"duration": "days - 1"}, ("duration",), "would be 0.*above 0.*in state.*picks item 0"),
    ],
)
def test_a_fault_says_where_it_is(declaration, path, words):
    with pytest.raises(InvalidInput, match=words) as refusal:
        declare(declaration)
    assert re.fullmatch("/".join(path), "/".join(refusal.value.faults[0].path))


def test_what_cannot_be_solved_is_refused():
    with pytest.raises(InvalidInput, match="horizon counts decisions"):
        solve(declare(ADMISSION), horizon=2)
    with pytest.raises(InvalidInput, match="continuous draw"):
        solve(declare(WEAR | {"random": WEAR["random"] | {"t": "exponential(2)"}, "duration": "t"}), average=True)
    with pytest.raises(InvalidInput, match="solved by listing"):
        solve(declare(ADMISSION | {"constants": {"room": 4 * 10**7}}), average=True)
