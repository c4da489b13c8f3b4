"""Solving, evaluating and acting over HTTP, and the same through the client."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np

import markova
from benchmarks.survey import shapes
from benchmarks.survey.gaps import Race, case, client
from benchmarks.survey.yardsticks import by_hand, over_http

Document = dict[str, Any]
encode = msgspec.json.encode

BYTES = "Bytes and the library"
PLAIN = {"discount": shapes.DISCOUNT}


def _written(form: str, long_labels: bool, n: int) -> tuple[Document, Callable[[], markova.Model]]:
    """A model as a request gives it, and what builds it from arrays."""
    if form == "arrays":
        chances = np.random.default_rng(0).dirichlet(np.ones(16), (16, max(n // 5, 4)))
        arrays = {"probabilities": chances, "rewards": chances[..., 0].copy()}
        axes = {"axes": "state,action,next_state"}
        return {name: array.tolist() for name, array in arrays.items()} | axes, partial(
            markova.from_arrays, **arrays, **axes
        )
    table = shapes.table_of(shapes.drifting(n), long_labels)
    return {"transitions": table.to_pylist() if form == "rows" else table.to_pydict()}, partial(
        markova.from_table, table
    )


@cache
def _stored(n: int, long_labels: bool = False) -> tuple[Document, markova.Model]:
    table = shapes.table_of(shapes.drifting(n), long_labels)
    return client().store_model(table), markova.from_table(table)


def _posting(form: str, long_labels: bool, n: int) -> Race:
    model, build = _written(form, long_labels, n)
    return over_http("/v1/solve", encode({"model": model, **PLAIN}), work=lambda: markova.solve(build(), **PLAIN))


def _asking(action: str, options: Callable[[markova.Model], Document], long_labels: bool, n: int) -> Race:
    stored, model = _stored(n, long_labels)
    given = PLAIN | options(model)
    work = partial(getattr(markova, action), model, **given)
    return over_http(f"/v1/{action}", encode({"model": stored, **given}), work=work)


def _policy(model: markova.Model) -> Document:
    return dict(zip(model.states.tolist(), markova.solve(model, **PLAIN).policy.tolist(), strict=True))


def _mixed(model: markova.Model) -> Document:
    return {"policy": dict.fromkeys(model.states.tolist(), dict.fromkeys(model.actions[:2].tolist(), 0.5))}


FORMS = {
    "rows": ("rows", False),
    "columns": ("columns", False),
    "rows, long labels": ("rows", True),
    "columns, long labels": ("columns", True),
    "arrays": ("arrays", False),
}
QUESTIONS: dict[str, tuple[str, Callable[[markova.Model], Document]]] = {
    "solve stored": ("solve", lambda _: {}),
    "solve with q_values": ("solve", lambda _: {"include": ["q_values"]}),
    "solve 20 stages": ("solve", lambda _: {"horizon": 20}),
    "solve from initial_values": ("solve", lambda model: {"initial_values": dict.fromkeys(model.states.tolist(), 1.5)}),
    "evaluate": ("evaluate", lambda model: {"policy": _policy(model)}),
    "evaluate a mixed policy": ("evaluate", _mixed),
}
for name, form in FORMS.items():
    case(f"HTTP solve, {name}", BYTES, 8, 5000)(partial(_posting, *form))
for name, question in QUESTIONS.items():
    for labels in ("", ", long labels"):
        case(f"HTTP {name}{labels}", BYTES, 8, 5000)(partial(_asking, *question, bool(labels)))


@case("HTTP solve, long horizon", BYTES, 10, 10_000)
def _long_horizon(horizon: int) -> Race:
    return _asking("solve", lambda _: {"horizon": horizon}, False, 8)


@case("HTTP evaluate policy_by_stage", BYTES, 10, 2000)
def _by_stage(horizon: int) -> Race:
    return _asking("evaluate", lambda m: {"horizon": horizon, "policy_by_stage": [_policy(m)] * horizon}, False, 8)


def _batch_of(size: int) -> tuple[list[Document], Callable[[], markova.Model]]:
    model, build = _written("columns", False, 8)
    return [{"model": model, "discount": discount} for discount in np.linspace(0.5, 0.99, size).tolist()], build


@case("HTTP batch", BYTES, 2, 200)
def _batch(size: int) -> Race:
    requests, build = _batch_of(size)

    def work() -> list[markova.Solution]:
        return [markova.solve(build(), discount=request["discount"]) for request in requests]

    return over_http("/v1/solve/batch", encode({"requests": requests}), work=work)


@cache
def _saved(n: int) -> tuple[str, markova.Model]:
    stored, model = _stored(n, True)
    return client().solve(stored, **PLAIN, save_as=f"survey-{n}")["saved"]["name"], model


@case("HTTP solve with save_as, long labels", BYTES, 8, 5000)
def _saving(n: int) -> Race:
    stored, model = _stored(n, True)
    body = encode({"model": stored, **PLAIN, "save_as": "survey"})
    return over_http("/v1/solve", body, work=partial(markova.solve, model, **PLAIN))


@case("HTTP evaluate policy_name, long labels", BYTES, 8, 5000)
def _named(n: int) -> Race:
    name, model = _saved(n)
    body = encode({"model": _stored(n, True)[0], **PLAIN, "policy_name": name})
    return over_http("/v1/evaluate", body, work=partial(markova.evaluate, model, _policy(model), **PLAIN))


@case("HTTP act, long labels", "Bytes and a dict", 8, 5000)
def _acting(n: int) -> Race:
    name, model = _saved(n)
    states, policy = model.states.tolist(), _policy(model)
    return over_http(f"/v1/policies/{name}/act", encode({"states": states}), work=lambda: list(map(policy.get, states)))


@case("HTTP export a policy, long labels", "Bytes", 8, 5000)
def _exporting(n: int) -> Race:
    return over_http(f"/v1/policies/{_saved(n)[0]}")


def _client_posting(form: str, long_labels: bool, n: int) -> Race:
    model, _ = _written(form, long_labels, n)
    return partial(client().solve, model, **PLAIN), by_hand("/v1/solve", {"model": model, **PLAIN})


def _client_asking(action: str, options: Callable[[markova.Model], Document], n: int) -> Race:
    stored, model = _stored(n)
    given = PLAIN | options(model)
    return partial(getattr(client(), action), stored, **given), by_hand(f"/v1/{action}", {"model": stored, **given})


for name, form in FORMS.items():
    case(f"client solve, {name}", "httpx and msgspec", 8, 5000)(partial(_client_posting, *form))
for name, question in QUESTIONS.items():
    case(f"client {name}", "httpx and msgspec", 8, 5000)(partial(_client_asking, *question))


@case("client batch", "httpx and msgspec", 2, 200)
def _client_batch(size: int) -> Race:
    requests, _ = _batch_of(size)
    return partial(client().solve_batch, requests), by_hand("/v1/solve/batch", {"requests": requests})


@case("client act_many, long labels", "httpx and msgspec", 8, 5000)
def _client_acting(n: int) -> Race:
    name, model = _saved(n)
    states = model.states.tolist()
    return partial(client().act_many, name, states), by_hand(f"/v1/policies/{name}/act", {"states": states})
