"""Learning as a job."""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

import numpy as np

from markova import Declared, LearnResult, Log, Model, Records
from markova.learning import Diverged, Resumable, start
from markova.learning.logs import LogResult
from markova.policies import policy_of
from markova.policies.results import distinct, from_rows
from markova.simulators import System
from markova.solving.action_values import QTable
from markova_service import json
from markova_service.errors import ServiceError, check_limit, located, parameter, pointer
from markova_service.jobs.attempt import Attempt
from markova_service.jobs.kinds.about import about
from markova_service.jobs.kinds.kind import JobKind, conclude, model_to_keep
from markova_service.jobs.spreading import ShouldStop, Work, spread
from markova_service.pipeline import uploads
from markova_service.pipeline.logs import log_of, read_log_file
from markova_service.pipeline.policies import Answer, with_named_policy
from markova_service.pipeline.uploads import ParsedRequest, Upload
from markova_service.reports import summarise_learning
from markova_service.results import JSON, ignored, lists, tables
from markova_service.schemas.learning import LearnFile, LearnRequest, LogLearnRequest
from markova_service.schemas.logs import StoredLog
from markova_service.schemas.models import ModelRequest
from markova_service.schemas.naming import NamesPolicy
from markova_service.schemas.validation import validate
from markova_service.settings import Settings
from markova_service.storage.formats import log_format, policy_format
from markova_service.storage.formats.archives import Arrays
from markova_service.storage.formats.policy_format import StoredPolicy
from markova_service.storage.jobs import JobSpec
from markova_service.storage.models import encode_model
from markova_service.storage.policies import PolicyDraft
from markova_service.storage.store import Account


def accept(upload: Upload, account: Account) -> JobSpec:
    settings = account.store.settings
    parsed, _ = with_named_policy(_read(upload, settings), account)
    request = parsed.request
    names = request.model_dump(include={"save_as", *NamesPolicy.model_fields}, exclude_none=True)
    if isinstance(request, LogLearnRequest):
        log = log_of(parsed, account)
        check_limit(settings, "max_job_steps", log.n_steps * (request.passes or 1), "The steps times the passes")
        names |= {"log": request.log.model_dump()} if isinstance(request.log, StoredLog) else {}
        spec = {"options": _config(log, parsed), "model": None, "names": names, "from_log": True}
        stored = isinstance(request.log, StoredLog) and account.store.logs.row(account.owner, request.log.id)
        spec["ignored_columns"] = stored["summary"].get("ignored_columns", ()) if stored else parsed.ignored_columns
        return _with_policy_apart(
            JobSpec(spec, None, {"log": log_format.encode(log)}, about(request, log, request.method))
        )
    model, budget = parsed.simulator(account.find_model), request.steps or request.episodes
    check_limit(settings, "max_job_steps", budget * request.runs, "The budget times the runs")
    spec = {"options": _config(model, parsed), "model": request.model.reference(), "names": names}
    spec["ignored_columns"] = model.ignored_columns if isinstance(model, Model) else ()
    # A system is made again from its name.
    kept = None if isinstance(model, System) else model_to_keep(request, model)
    return _with_policy_apart(JobSpec(spec, kept, about=about(request, model, request.method)))


def _with_policy_apart(job: JobSpec) -> JobSpec:
    """A stored policy over variables may have millions of states, so the job keeps it as it is stored."""
    options = job.request["options"]
    if not (isinstance(policy := options.get("policy"), dict) and isinstance(policy.get("state"), Records)):
        return job
    request = job.request | {"options": options | {"policy": None}, "has_policy": True}
    states, slots = distinct(policy["state"])
    chances = np.asarray(policy.get("probability", np.ones(len(slots))))
    attached = policy_format.encode(
        from_rows(Records.of(states.space, states.positions), slots, policy["action"], chances, None)
    )
    return replace(job, request=request, attachments={**job.attachments, "policy": attached})


def _read(upload: Upload, settings: Settings) -> ParsedRequest:
    if upload.media_type != JSON:
        given = parse_qsl(upload.query, keep_blank_values=True)
        with located(parameter):
            kind = validate(LearnFile, {"file": dict(given).get("file", "model")}, settings, strict=False)
        rest = replace(upload, query=urlencode([each for each in given if each[0] != "file"]))
        if kind.file == "log":
            return read_log_file(rest, LogLearnRequest, settings)
        return uploads.read(rest, LearnRequest, settings)
    body = uploads.parse(upload, settings)
    schema = LogLearnRequest if isinstance(body, dict) and "log" in body else LearnRequest
    return uploads.read_parsed(body, schema, settings, pointer)


def _config(problem: Model | Declared | System | Log, parsed: ParsedRequest) -> dict[str, Any]:
    with located(parsed.locate):
        return start(problem, parsed.request).config


class _Runs(Work):
    def __init__(self, learning: Resumable) -> None:
        self.count, self._only = learning.independent_runs, learning.only
        self._finished: set[int] = set()

    def first_unfinished(self, items: range) -> int:
        for run in items:
            if run not in self._finished and not self._only(range(run, run + 1)).done:
                return run
            self._finished.add(run)
        return items.stop

    def progress(self, items: range) -> float:
        return self._only(items).progress * len(items)

    def advance(self, items: range, should_stop: ShouldStop) -> None:
        self._only(items).advance()

    def checkpoint(self, items: range) -> Arrays:
        return self._only(items).checkpoint()

    def restore(self, items: range, checkpoint: Arrays) -> None:
        self._finished.difference_update(items)
        self._only(items).restore(checkpoint)


def run(attempt: Attempt) -> None:
    request = attempt.request()
    if request.get("has_policy"):
        request["options"] |= policy_format.export(policy_format.decode(attempt.attachment("policy"))[0])
    try:
        learning = start(problem := _problem(attempt, request), request["options"])
        spread(attempt, _Runs(learning))
        result = learning.result()
    except Diverged as error:
        raise ServiceError("diverged", str(error)) from None

    names = request["names"]
    config = ({"model": request["model"]} if request["model"] else {}) | result.config | names
    if "policy_name" in names:
        del config["policy"]
    # A policy over points and an estimated model are stored, and the answer only names them.
    answer, estimated = replace(result, config=config, learned_policy=None), None
    if isinstance(answer, LogResult) and answer.estimated_model:
        estimated, answer.estimated_model = encode_model(answer.estimated_model), None
    draft = _draft(result, names["save_as"], problem.minimise) if "save_as" in names else None
    unread, report_data = request.get("ignored_columns", ()), summarise_learning(result, learning, config)
    report_data.warnings += ignored.as_sentences(unread)
    written = ignored.in_json(json.write(lists.for_json(answer, takes_at=False), attempt.store.settings), unread)
    table = tables.of_result(vars(result), {}) if isinstance(result.states, Records) else None
    conclude(attempt, Answer(written, draft), report_data, estimated, table)


def _problem(attempt: Attempt, request: dict[str, Any]) -> Model | Declared | System | Log:
    if request.get("from_log"):
        return log_format.decode(attempt.attachment("log"))
    system = None if attempt.job["model_id"] else ModelRequest(model=request["model"]).model.system()
    return system or attempt.model()


def _draft(result: LearnResult, name: str, minimise: bool) -> PolicyDraft | None:
    if result.states is not None and result.policy is not None:
        policy: StoredPolicy = policy_of(result)
    elif result.learned_policy is not None:
        policy = result.learned_policy
    else:
        return None
    discount = result.config["discount"]
    origin = {"method": result.method, "criterion": "discounted" if discount < 1 else "total", "discount": discount}
    return PolicyDraft.of(name, policy, QTable.of(result, minimise) if result.q_values else None, **origin)


LEARN = JobKind("learn", accept, run)
