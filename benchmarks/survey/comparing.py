"""Comparisons, beside the separate solves and evaluations that they stand for."""

import numpy as np

import markova
from benchmarks.survey.declared import PLAIN
from benchmarks.survey.interfaces import Request, Work, cases
from benchmarks.survey.subjects import CLINIC_RULE, Subject, clinic

APART = "Separate solves and evaluations"
TUNED = "min(urgent + (routine > {}), 2)"


def _scenarios(subject: Subject, count: int) -> Request:
    scenarios = {"wage": np.linspace(1, 6, count).tolist()}
    return Request(subject, "compare", scenarios=scenarios, policies={"today": {"policy_rule": CLINIC_RULE}}, **PLAIN)


def _scenarios_apart(subject: Subject, count: int) -> Work:
    def work() -> None:
        baseline = markova.policy_of(markova.solve(subject.model, **PLAIN)).as_options()
        for wage in np.linspace(1, 6, count).tolist():
            markova.solve(model := markova.with_constants(subject.model, {"wage": wage}), **PLAIN)
            for policy in (baseline, {"policy_rule": CLINIC_RULE}):
                markova.evaluate(model, **policy, **PLAIN)

    return work


def _tuning(count: int) -> Request:
    tuned = {"policy_rule": {"staff": TUNED.format("level")}, "tune": {"level": np.linspace(0, 9, count).tolist()}}
    return Request(clinic(300), "compare", policies={"tuned": tuned}, **PLAIN)


def _tuning_apart(count: int) -> Work:
    model, rules = clinic(300).model, [{"staff": TUNED.format(level)} for level in np.linspace(0, 9, count).tolist()]
    return lambda: [markova.solve(model, **PLAIN), *(markova.evaluate(model, policy_rule=r, **PLAIN) for r in rules)]


cases(
    "Comparing: two scenarios (states)",
    (27, 1000),
    lambda n: _scenarios(clinic(n), 2),
    (APART, lambda n: _scenarios_apart(clinic(n), 2)),
    "http",
)
cases(
    "Comparing: a small model (scenarios)",
    (1, 2),
    lambda count: _scenarios(clinic(27), count),
    (APART, lambda count: _scenarios_apart(clinic(27), count)),
    "http client csv job report",
)
cases("Comparing: tuning a rule (candidates)", (2, 5), _tuning, (APART, _tuning_apart))
