"""Randomised policies and one's own: storing, exporting, following, explaining and comparing them."""

from functools import cache, partial

import msgspec
import numpy as np

import markova
from benchmarks.survey.declared import EPISODES, PLAIN, some_states
from benchmarks.survey.gaps import Race, case, client
from benchmarks.survey.interfaces import BYTES, CSV, PARQUET, Request, as_table
from benchmarks.survey.subjects import CLINIC_RULE, Document, Subject, clinic, drifting
from benchmarks.survey.yardsticks import by_hand, over_http

SIZES = 27, 2000
encode = msgspec.json.encode


def _subject(form: str, n: int) -> Subject:
    return clinic(n) if form == "variables" else drifting(n, long_labels=True)


@cache
def _states(form: str, n: int) -> list:
    return some_states(n) if form == "variables" else _subject(form, n).model.states[::3].tolist()


@cache
def _mixed(form: str, n: int, chance: float = 0.3) -> Document:
    """Two actions in every state, as the columns of `policy_probabilities`."""
    model = _subject(form, n).model
    if form == "variables":
        states = markova.Records(model.states, np.arange(count := model.states.count).repeat(2))
        columns = {"state": {name: states[name].tolist() for name in states}, "action": {"staff": [1, 2] * count}}
    else:
        count = model.n_states
        columns = {"state": model.states.repeat(2).tolist(), "action": model.actions[:2].tolist() * count}
    return columns | {"probability": [chance, 1 - chance] * count}


@cache
def _given(form: str, n: int, chance: float = 0.3):
    return markova.given_policy(_subject(form, n).model, policy=_mixed(form, n, chance))


@cache
def _stored(form: str, n: int) -> str:
    """The name of two versions, which differ in every state."""
    for chance in (0.4, 0.3):
        client().store_policy(name := f"mixed-{form}-{n}", _subject(form, n).stored, policy=_mixed(form, n, chance))
    return name


@cache
def _solved(form: str, n: int) -> tuple[str, markova.Solution]:
    client().solve((subject := _subject(form, n)).stored, save_as=(name := f"best-{form}-{n}"), **PLAIN)
    return name, markova.solve(subject.model, **PLAIN)


def _reading(form: str, n: int) -> Race:
    written = encode(mixed := _mixed(form, n))
    return partial(markova.given_policy, _subject(form, n).model, policy=mixed), partial(msgspec.json.decode, written)


def _storing(form: str, n: int) -> Race:
    body = encode({"model": _subject(form, n).stored, "policy": _mixed(form, n)})
    return over_http("/v1/policies/own/versions", body, work=_reading(form, n)[0])


def _exporting(form: str, n: int) -> Race:
    return over_http(f"/v1/policies/{_stored(form, n)}")


def _exporting_as(media_type: str, read, write, form: str, n: int) -> Race:
    return as_table(over_http(f"/v1/policies/{_stored(form, n)}", headers={"Accept": media_type}), read, write)


def _following(action: str, options: Document, form: str, n: int) -> Race:
    subject = _subject(form, n)
    mixed, uniform = (Request(subject, action, policy=each, **options) for each in (_mixed(form, n), "uniform"))
    written = encode(mixed.options)
    return mixed.work, lambda: (msgspec.json.decode(written), uniform.work())


def _following_by_name(action: str, options: Document, form: str, n: int) -> Race:
    subject = _subject(form, n)
    body = encode({"model": subject.stored, "policy_name": _stored(form, n), **options})
    return over_http(f"/v1/{action}", body, work=Request(subject, action, policy=_mixed(form, n), **options).work)


def _acting(form: str, n: int) -> Race:
    states, sure = _states(form, n), markova.policy_of(_solved(form, n)[1])
    return partial(_given(form, n).act, states, seed=1), partial(sure.act, states)


def _acting_over_http(form: str, n: int) -> Race:
    body = encode({"states": _states(form, n), "seed": 1})
    return over_http(f"/v1/policies/{_stored(form, n)}/act", body, work=_acting(form, n)[0])


def _explaining(form: str, n: int) -> Race:
    model, result = _subject(form, n).model, _solved(form, n)[1]
    return partial(markova.explain, model, result, _states(form, n), **PLAIN), partial(markova.solve, model, **PLAIN)


def _explaining_over_http(count: int | None, form: str, n: int) -> Race:
    (name, result), states = _solved(form, n), _states(form, n)[:count]
    work = partial(markova.explain, _subject(form, n).model, result, states, **PLAIN)
    body = encode({"states": states, "include": ["q_values", "action_gaps"]})
    return over_http(f"/v1/policies/{name}/act", body, work=work)


def _saving(form: str, n: int) -> Race:
    request = Request(_subject(form, n), **PLAIN)
    return over_http(request.path, encode(request.document | {"save_as": "best"}), work=request.work)


def _comparing(form: str, n: int) -> Race:
    written = [encode(_mixed(form, n, chance)) for chance in (0.4, 0.3)]
    return partial(markova.changes, _given(form, n, 0.4), _given(form, n)), lambda: [*map(msgspec.json.decode, written)]


def _comparing_over_http(form: str, n: int) -> Race:
    return over_http(f"/v1/policies/{_stored(form, n)}/changes", work=_comparing(form, n)[0])


UNIFORM = "Parsing it, and following uniform"
for name, (yardstick, prepare) in {
    "read a randomised one": ("Parsing its JSON", _reading),
    "store it over HTTP": (BYTES, _storing),
    "export it": ("Bytes", _exporting),
    "export it as Parquet": ("Bytes and pyarrow", partial(_exporting_as, *PARQUET)),
    "export it as CSV": ("Bytes and pyarrow", partial(_exporting_as, *CSV)),
    "evaluate it": (UNIFORM, partial(_following, "evaluate", PLAIN)),
    "evaluate it by name": (BYTES, partial(_following_by_name, "evaluate", PLAIN)),
    "simulate it": (UNIFORM, partial(_following, "simulate", EPISODES)),
    "simulate it by name": (BYTES, partial(_following_by_name, "simulate", EPISODES)),
    "act on it": ("A policy that draws nothing", _acting),
    "act on it over HTTP": (BYTES, _acting_over_http),
    "changes": ("Parsing both as JSON", _comparing),
    "changes over HTTP": (BYTES, _comparing_over_http),
    "save a solve's": (BYTES, _saving),
    "explain": ("The solve", _explaining),
    "explain over HTTP": (BYTES, partial(_explaining_over_http, None)),
    "explain one state over HTTP": (BYTES, partial(_explaining_over_http, 1)),
}.items():
    for form in ("labels", "variables"):
        case(f"Policies: {name}, {form}", yardstick, *SIZES)(partial(prepare, form))


@case("Policies: store a rule over HTTP", BYTES, *SIZES)
def _rule(n: int) -> Race:
    work = partial(markova.given_policy, clinic(n).model, policy_rule=CLINIC_RULE)
    body = encode({"model": clinic(n).stored, "policy_rule": CLINIC_RULE})
    return over_http("/v1/policies/own/versions", body, work=work)


@case("Policies: store a randomised one, by the client", "httpx and msgspec", *SIZES)
def _client_storing(n: int) -> Race:
    given = {"model": clinic(n).stored, "policy": _mixed("variables", n)}
    return partial(client().store_policy, "own", **given), by_hand("/v1/policies/own/versions", given)


@case("Policies: explain, by the client", "httpx and msgspec", *SIZES)
def _client_explaining(n: int) -> Race:
    name, states = _solved("variables", n)[0], _states("variables", n)
    given = {"states": states, "include": ["q_values", "action_gaps"]}
    return partial(client().explain, name, states), by_hand(f"/v1/policies/{name}/act", given)


def _by_stage(form: str, horizon: int) -> Race:
    mixed = _mixed(form, 300)

    def repeated(column):
        return {name: part * horizon for name, part in column.items()} if isinstance(column, dict) else column * horizon

    staged = {name: repeated(column) for name, column in mixed.items()}
    staged["stage"] = np.arange(horizon).repeat(len(mixed["probability"])).tolist()
    given, uniform = (
        Request(_subject(form, 300), "evaluate", policy=each, horizon=horizon) for each in (staged, "uniform")
    )
    written = encode(staged)
    return given.work, lambda: (msgspec.json.decode(written), uniform.work())


for form in ("labels", "variables"):
    case(f"Policies: evaluate one with stages, {form} (stages)", UNIFORM, 2, 20)(partial(_by_stage, form))
