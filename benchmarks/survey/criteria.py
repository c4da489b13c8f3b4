"""Measures, time, constraints and uncertainty, each beside the same model without them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import markova
from benchmarks.survey.gaps import Race, case, seconds
from benchmarks.survey.interfaces import Request, Work, cases
from benchmarks.survey.shapes import DISCOUNT, one_wide_row, table_of
from benchmarks.survey.subjects import Document, Subject, clinic, drifting, workshop

SIZES, FEWER = (20, 2000), (20, 400)
PLAIN = {"discount": DISCOUNT}
CRITERIA = {"solve": PLAIN, "average": {"average": True}, "20 stages": {"horizon": 20}}
EPISODES = {"policy": "uniform", "episodes": 200, "max_episode_steps": 500, "seed": 0}


def _plain(action: str, options: Document, times: int, n: int) -> float:
    return times * seconds(Request(drifting(n), action, **options).work)


def _beside_plain(name: str, further: Any, through: str, action: str, options: Document) -> None:
    yardstick = "The same, without them", partial(_plain, action, options, 1)
    cases(
        name,
        FEWER if "average" in options else SIZES,
        lambda n: Request(further(n), action, **options),
        yardstick,
        through,
    )


def _measured(n: int) -> Subject:
    return drifting(n, measures=3)


for name, options in CRITERIA.items():
    _beside_plain(f"Measures: three, {name}", _measured, "file" * (name == "solve"), "solve", options)
_beside_plain("Measures: three, simulate", _measured, "", "simulate", EPISODES)
cases(
    "Measures: many, on 1,000 states (measures)",
    (1, 10),
    lambda n: Request(drifting(1000, measures=n), **PLAIN),
    ("A plain solve for each, and one more", lambda n: _plain("solve", PLAIN, n + 1, 1000)),
    "report",
)


@case("Measures: other constants in a table's formula", "Reading the table", *SIZES)
def _constants(n: int) -> Race:
    subject = _measured(n)
    formula = {"constants": {"price": 2}, "reward": "price * amount_0 - max(amount_1, amount_2)"}
    model = markova.from_table(subject.given.drop_columns("reward"), **subject.options, **formula)
    return partial(markova.with_constants, model, {"price": 3}), subject.build


for column in ("duration", "rate"):
    timed = partial(lambda column, n: drifting(n, column), column)
    _beside_plain(f"Time: {column}s, solve", timed, "file" * (column == "rate"), "solve", PLAIN)
    _beside_plain(f"Time: {column}s, average", timed, "", "solve", CRITERIA["average"])
    _beside_plain(f"Time: {column}s, simulate", timed, "", "simulate", EPISODES)
_beside_plain("Time: rates, learn", timed, "", "learn", {"steps": 50_000, "seed": 0} | PLAIN)


def _in_steps(options: Document, n: int) -> Work:
    """The workshop's jump chain, in which every step takes as long."""
    listed = workshop(n).model.listed()
    steps = replace(listed, exit_rate=None, reward_rate=None, mean_reward=listed.mean_reward + listed.reward_rate)
    return partial(markova.solve, steps, **options)


for name, through in (("solve", "http"), ("average", "")):
    cases(
        f"Time: events, {name}",
        FEWER if name == "average" else SIZES,
        lambda n, name=name: Request(workshop(n), **CRITERIA[name]),
        ("Its jump chain, ready listed", partial(_in_steps, CRITERIA[name])),
        through,
    )


@cache
def _limited(subject: Callable[[int], Subject], criterion: str, count: int, each_stage: bool, n: int) -> Request:
    """Each of its last measures is held a twentieth below what it is with no limit."""
    free = [*markova.solve(subject(n).model, **CRITERIA[criterion]).measures.items()][-count:]
    limits = [
        {"measure": name, "at_most": (0.95 * found.by_stage).tolist(), "each_stage": True}
        if each_stage
        else {"measure": name, "at_most": 0.95 * found.value}
        for name, found in free
    ]
    return Request(subject(n), constraints=limits, **CRITERIA[criterion])


def _bisecting(subject: Callable[[int], Subject], criterion: str, count: int, each_stage: bool, n: int) -> float:
    options = CRITERIA[criterion]
    return 20 * count * (options["horizon"] if each_stage else 1) * seconds(Request(subject(n), **options).work)


for name, subject, criterion, count, each_stage, through in [
    ("one", _measured, "solve", 1, False, "http client job report command"),
    ("three", _measured, "solve", 3, False, ""),
    ("one, average", clinic, "average", 1, False, ""),
    ("one at each of 20 stages", _measured, "20 stages", 1, True, ""),
    ("one, declared", clinic, "solve", 1, False, "parquet"),
]:
    cases(
        f"Constraints: {name}",
        FEWER,
        partial(_limited, subject, criterion, count, each_stage),
        (
            "Bisection: 20 solves for each limit",
            partial(_bisecting, subject, criterion, count, each_stage),
        ),
        through,
    )

for name, further, sets, through in [
    ("relative", (), {"relative": 0.2}, "http report"),
    ("l1", (), {"l1": 0.2}, ""),
    ("intervals", ("intervals",), {"intervals": True}, "file"),
    ("confidence, small counts", ("few counts",), {"confidence": 0.95}, "command"),
    ("confidence, large counts", ("many counts",), {"confidence": 0.95}, ""),
]:
    cases(
        f"Uncertainty: {name}",
        (20, 1700),
        lambda n, further=further, sets=sets: Request(drifting(n, *further), uncertainty=sets, **PLAIN),
        ("Plain value iteration", partial(_plain, "solve", PLAIN | {"method": "value_iteration"}, 1)),
        through,
    )
cases(
    "Uncertainty: l1, 20 stages",
    SIZES,
    lambda n: Request(drifting(n), uncertainty={"l1": 0.2}, horizon=20),
    ("Two plain solves, as it gives two values", partial(_plain, "solve", {"horizon": 20}, 2)),
)
cases(
    "Uncertainty: l1, one wide row",
    SIZES,
    lambda n: Request(_wide(n), uncertainty={"l1": 0.2}, **PLAIN),
    ("Plain value iteration", lambda n: Request(_wide(n), method="value_iteration", **PLAIN).work),
)


@cache
def _wide(n: int) -> Subject:
    return Subject(table_of(one_wide_row(n)))
