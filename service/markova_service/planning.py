"""Answers a request to solve or evaluate: bytes → schema → model → solver → result → bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markova import Fault, InvalidInput, Model
from markova.planning import plan
from markova_service import csv_results, json, uploads
from markova_service.problems import Locate, check_limit, invalid
from markova_service.schemas.examples import MACHINE_CSV, SOLVE_EXAMPLES
from markova_service.schemas.models import FindModel
from markova_service.schemas.planning import EvaluateRequest, SolveRequest
from markova_service.settings import Settings
from markova_service.uploads import Posted, Upload

PlanRequest = SolveRequest | EvaluateRequest

# Outcomes times stages, below which no single step of `auto` takes more than about a millisecond
LIGHT_WORK = 10_000


@dataclass(frozen=True)
class Task:
    """A request that has been read, with its model built."""

    request: PlanRequest
    model: Model
    locate: Locate
    settings: Settings

    @property
    def has_short_steps(self) -> bool:
        """Whether `answer` can be stopped at once. One step of a named method may be a long loop or a factorisation."""
        work = (len(self.model.next_state) + self.model.n_states) * (self.request.horizon or 1)
        return self.request.method == "auto" and work < LIGHT_WORK

    def answer(self, should_stop: Callable[[], bool] | None = None, *, as_csv: bool = False) -> bytes:
        try:
            if as_csv and self.request.include:
                raise InvalidInput(Fault(("include",), "CSV has only states, actions and values. Ask for JSON."))
            solution = plan(self.model, self.request, should_stop)
        except InvalidInput as error:
            raise invalid(error, self.locate) from None
        if as_csv:
            return csv_results.write(solution, self.request, self.settings)
        return json.write(solution, self.settings)


def prepare(upload: Upload, schema: type[PlanRequest], settings: Settings, find: FindModel = lambda _: None) -> Task:
    return task_of(uploads.read(upload, schema, settings), settings, find)


def task_of(posted: Posted[Any], settings: Settings, find: FindModel) -> Task:
    request, model = posted.request, posted.model(find)
    check_limit(settings, "max_stage_values", (request.horizon or 0) * model.n_states, "The horizon times the states")
    if request.max_seconds is None:
        request = request.model_copy(update={"max_seconds": settings.default_max_seconds})
    return Task(request, model, posted.locate, settings)


def warm_up() -> None:
    """Loads what a first request would otherwise wait for."""
    settings = Settings.model_construct()
    prepare(Upload("text/csv", bytearray(MACHINE_CSV.encode()), "discount=0.9"), SolveRequest, settings).answer()
    for example in SOLVE_EXAMPLES.values():
        prepare(Upload(uploads.JSON, bytearray(json.write(example, settings))), SolveRequest, settings).answer()
