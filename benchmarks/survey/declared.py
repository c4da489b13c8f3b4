"""Declared models, and tables whose states lie in several columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

import markova
from benchmarks.survey.gaps import Race, case, client
from benchmarks.survey.interfaces import Request, cases
from benchmarks.survey.shapes import DISCOUNT
from benchmarks.survey.subjects import (
    CLINIC_RULE,
    Document,
    Subject,
    clinic,
    clinic_in_columns,
    listed_clinic,
    numbered,
    numbered_clinic,
)
from benchmarks.survey.yardsticks import by_hand

SIZES, FEWER = (27, 3000), (27, 1000)
PLAIN = {"discount": DISCOUNT}
EPISODES = {"episodes": 200, "max_episode_steps": 500, "seed": 0}
NUMBERED = "The same, as a table of numbered states"


def _asking(name: str, subject: Callable[[int], Subject], through: str, action: str = "solve", **options) -> None:
    """Beside the numbered table, on which a rule gives way to one that takes as long to follow."""
    theirs = options | ({"policy_rule": {"action": "min(state, 2)"}} if "policy_rule" in options else {})
    yardstick = NUMBERED, lambda n: Request(numbered_clinic(n), action, **theirs).work
    sizes = (27, 500) if "average" in options else FEWER if subject is clinic_in_columns else SIZES
    cases(name, sizes, lambda n: Request(subject(n), action, **options), yardstick, through)


def some_states(n: int) -> list[Document]:
    """Every third."""
    return markova.Records(clinic(n).model.states).objects()[::3]


@case("Declared: declare and solve", "Listing it with numpy, and solving that", *SIZES)
def _declaring(n: int) -> Race:
    builders = clinic(n).build, lambda: numbered(listed_clinic(n)).build()
    return tuple(lambda build=build: markova.solve(build(), **PLAIN) for build in builders)


_asking("Declared: solve", clinic, "http client parquet csv job report command", **PLAIN)
_asking("Declared: average", clinic, "", average=True)
_asking("Declared: 20 stages", clinic, "http parquet job", horizon=20)
_asking("Declared: solve with q_values", clinic, "http", include=["q_values"], **PLAIN)
_asking("Declared: evaluate a rule", clinic, "", "evaluate", policy_rule=CLINIC_RULE, **PLAIN)
_asking("Declared: evaluate uniform", clinic, "", "evaluate", policy="uniform", **PLAIN)
_asking("Declared: simulate a rule", clinic, "http", "simulate", policy_rule=CLINIC_RULE, **EPISODES)
_asking("Declared: learn", clinic, "", "learn", steps=100_000, seed=0, **PLAIN)
cases(
    "Declared: solve at a third of the states",
    SIZES,
    lambda n: Request(clinic(n), at=some_states(n), **PLAIN),
    ("The solve alone", lambda n: Request(clinic(n), **PLAIN).work),
    "http",
)


@case("Declared: solve, and read the maps, by the client", "httpx and msgspec", *SIZES)
def _maps(n: int) -> Race:
    request = Request(clinic(n), **PLAIN)
    return lambda: client().solve(clinic(n).stored, **PLAIN).values, by_hand(request.path, request.document)


def _line(top: int, actions: int = 2, spread: int = 3, gain: str = "sin(x) - step / top") -> Document:
    moves = {"random": {"push": f"binomial({spread}, 0.4)"}, "next": {"x": "(x + step + push) % (top + 1)"}}
    variables = {"state": {"x": {"max": "top"}}, "action": {"step": {"max": actions - 1}}}
    return {"constants": {"top": top}, "reward": gain} | variables | moves


def _prices(n: int) -> Document:
    declaration = _line(n - 1, gain="prices[x] - step")
    return declaration | {"constants": {"top": n - 1, "prices": [at * 37 % 101 / 10 for at in range(n)]}}


def _awkward(declare: Callable[[int], Document], n: int) -> Race:
    listed = markova.declare(declaration := declare(n)).listed()
    pairs = listed.first_outcome[1:] - listed.first_outcome[:-1]
    state = np.arange(listed.n_states).repeat(np.diff(listed.first_pair))
    columns = {"state": state, "action": np.arange(listed.n_pairs) - listed.first_pair[state]}
    table = {name: column.repeat(pairs) for name, column in (columns | {"reward": listed.mean_reward}).items()}
    table |= {"next_state": listed.next_state, "probability": listed.probability}
    builders = partial(markova.declare, declaration), partial(markova.from_table, table)
    return tuple(lambda build=build: markova.solve(build(), **PLAIN) for build in builders)


for name, (declare, small, large) in {
    "one long variable": (_line, 20, 15_000),
    "many actions": (lambda n: _line(9, actions=n), 3, 3000),
    "a wide draw": (lambda n: _line(299, spread=n), 3, 300),
    "a long list of constants": (_prices, 20, 1000),
}.items():
    case(f"Declared: {name}", "Its ready table, read and solved", small, large)(partial(_awkward, declare))


@case("Declared: a long sum (terms)", "The sum in numpy, and its ready table, read and solved", 3, 200)
def _long_sum(n: int) -> Race:
    work, table = _awkward(lambda _: _line(999, gain=f"sum(max(x - i, 0) / top for i in range({n})) - step"), n)
    states = np.arange(1000.0)
    return work, lambda: (sum(np.maximum(states - i, 0) / 999 for i in range(n)), table())


case("Columns: from_table", NUMBERED, *FEWER)(lambda n: (clinic_in_columns(n).build, numbered_clinic(n).build))
_asking("Columns: solve", clinic_in_columns, "http file command", **PLAIN)
_asking("Columns: evaluate a rule", clinic_in_columns, "", "evaluate", policy_rule=CLINIC_RULE, **PLAIN)
_asking("Columns: simulate a rule", clinic_in_columns, "", "simulate", policy_rule=CLINIC_RULE, **EPISODES)


@case("Columns: solve a data frame, by the client", NUMBERED, *FEWER)
def _frame(n: int) -> Race:
    subjects = clinic_in_columns(n), numbered_clinic(n)
    return tuple(partial(client().solve, each.given, **each.reading, **PLAIN) for each in subjects)
