"""`markova solve FILE`: what `POST /v1/solve` does, without a server."""

import argparse
import gc
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlencode

import numpy as np

import markova_client
from markova import Records, Solution
from markova.declared.model import replaced_constants
from markova.planning.listings import rows_at
from markova.planning.options import SolveOptions
from markova.policies import policy_of
from markova.types import Floats
from markova_service import json
from markova_service.errors import ServiceError, located, pointer
from markova_service.files import SUFFIXES
from markova_service.pipeline import uploads
from markova_service.pipeline.planning import PlanningTask, task_of
from markova_service.pipeline.uploads import ParsedRequest, Upload
from markova_service.problems import problem_of
from markova_service.results import csv, ignored, parquet
from markova_service.schemas.models import TableOptions
from markova_service.schemas.planning import SolveRequest
from markova_service.schemas.query import FileQuery, fields_of, split_states
from markova_service.schemas.validation import validate
from markova_service.settings import Settings

NOT_CONVERGED = 3
FORMATS = {"csv": csv.MEDIA_TYPE, "parquet": parquet.MEDIA_TYPE}


def main(arguments: list[str]) -> NoReturn:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `markova solve … | head`
    gc.freeze()  # or leaving walks all that has been imported
    sys.exit(run(arguments))


def run(arguments: list[str]) -> int | str:
    """Runs the command, and gives the exit status or the message of a failure."""
    flags = vars(_parser().parse_args(arguments))
    path, form = flags.pop("file"), flags.pop("format")
    settings = Settings().for_jobs()
    try:
        task = task_of(_read(path, urlencode(flags, doseq=True), settings))
        _check(task, form)
        solution = task.solve()
        text = _written(solution, task, form)
    except ServiceError as error:
        message = str(markova_client.Problem(problem_of(error).model_dump()))
        if error.kind != "not-converged":
            return message
        print(message, file=sys.stderr)
        return NOT_CONVERGED
    except OSError as error:
        return f"Cannot read {path}: {error.strerror}."
    sys.stdout.buffer.write(text)
    sys.stdout.flush()
    for line in (*_remarks(solution), *ignored.as_sentences(task.model.ignored_columns)):
        print(line, file=sys.stderr)
    return 0 if solution.status == "converged" else NOT_CONVERGED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("markova solve", description="Solves the model in a file, and prints its policy.")
    parser.add_argument("file", type=Path, help=f"a table ({', '.join(SUFFIXES)}), or a model in any form (.json)")
    parser.add_argument("--format", choices=("table", "json", *FORMATS), default="table")
    for name, field in (SolveOptions.model_fields | FileQuery.model_fields).items():
        action: dict[str, Any] = {"action": "append", "metavar": "VALUE"}
        if field.annotation is bool and field.default is not True:
            action = {"action": "store_const", "const": "true"}
        described = (field.description or "").replace("%", "%%")
        parser.add_argument(f"--{name.replace('_', '-')}", help=described, default=argparse.SUPPRESS, **action)
    return parser


def _read(path: Path, query: str, settings: Settings) -> ParsedRequest:
    if (suffix := path.suffix.lower()) != ".json":
        upload = Upload(SUFFIXES.get(suffix, "text/csv"), bytearray(path.read_bytes()), query)
        return uploads.read(upload, SolveRequest, settings)
    given = json.parse(bytearray(path.read_bytes()), settings)
    request = given if isinstance(given, dict) and "model" in given else {"model": given}
    with located(pointer):
        for_model, for_request = fields_of(query, SolveRequest, settings)
        for_request |= {"at": split_states(for_request["at"], {})} if "at" in for_request else {}
        own = validate(TableOptions, for_model, settings, strict=False).model_dump(exclude_unset=True)
        if isinstance(model := request["model"], dict):
            if "constants" in own and isinstance(model.get("constants"), dict):
                own["constants"] = replaced_constants(model["constants"], own["constants"])
            model = model | own
        checked = validate(SolveRequest, request | for_request | {"model": model}, settings, strict=False)
        return ParsedRequest(checked, pointer, settings)


def _check(task: PlanningTask, form: str) -> None:
    if task.save_as:
        raise ServiceError(
            "unprocessable-entity", "save_as needs a server. Post the file to /v1/solve, or leave it out."
        )
    if task.options.include and form != "json":
        detail = "A table has only states, actions and values. For --include, add --format json."
        raise ServiceError("unprocessable-entity", detail)


def _written(solution: Solution, task: PlanningTask, form: str) -> bytes:
    if form != "table":
        return (
            task.write(solution).result + b"\n" if form == "json" else task.write(solution, None, FORMATS[form]).result
        )
    shown, amount = task.at(solution), "cost" if task.model.minimise else "value"
    if solution.policy_probabilities is None:
        named, numbers = [*_columns("state", shown.states), *_columns("action", shown.policy)], shown.values
    else:
        named, numbers = _randomised(solution, task.options.at)
    columns = [[_shown(name), *map(_shown, cells)] for name, cells in named]
    values = [amount, *(f"{value:.6f}" for value in numbers.tolist())]
    line = "".join(f"{{:<{max(map(len, column))}}}  " for column in columns) + f"{{:>{max(map(len, values))}}}\n"
    return "".join(map(line.format, *columns, values)).encode()


def _randomised(solution: Solution, at: list[Any] | None) -> tuple[list[tuple[str, list[Any]]], Floats]:
    """The columns and the values of a row for each action that the first decision may take."""
    policy = policy_of(solution)
    rows = policy.rows(np.arange(len(solution.values)) if at is None else rows_at(solution.states, at))
    named = [*_columns("state", policy.states_at(rows.slot)), *_columns("action", policy.actions_at(rows.action))]
    return [*named, ("probability", [f"{chance:.6g}" for chance in rows.probability])], solution.values[rows.slot]


def _columns(name: str, items: Any) -> list[tuple[str, list[Any]]]:
    if isinstance(items, Records):
        return [(header, cells.to_pylist()) for header, cells in items.flat().items()]
    return [(name, items.tolist())]


def _shown(label: int | str | None) -> str:
    """A label as text that neither moves the cursor nor colours the terminal."""
    return "-" if label is None else str(label) if str(label).isprintable() else repr(label)


def _remarks(solution: Solution) -> Iterator[str]:
    yield f"{solution.status}: no value is off by more than {solution.error_bound:.2g}."
    if solution.values_by_stage is not None:
        yield "The table is the first decision's. --format csv has every stage."
    if solution.constraints:
        yield f"From the start it is {solution.start_value:.6f}."
    for each in solution.constraints or ():
        value, price = (", ".join(f"{x:.6g}" for x in np.ravel(figure)) for figure in (each.value, each.shadow_price))
        yield f"{_shown(each.measure)} is {value}, at a shadow price of {price}."
    if solution.nominal_start_value is not None:
        worst, nominal = solution.start_value, solution.nominal_start_value
        yield f"These are the worst case. From the start it is {worst:.6f}, against {nominal:.6f} as given."
    if solution.rule:
        yield solution.rule["text"]
    yield from solution.warnings or []
