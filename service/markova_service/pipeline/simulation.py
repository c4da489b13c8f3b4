"""Answers a request to simulate."""

from collections.abc import Callable

from markova import Model
from markova.simulators import simulation
from markova_service import json, reports
from markova_service.errors import check_limit, located
from markova_service.pipeline.policies import with_named_policy
from markova_service.pipeline.uploads import Upload, read
from markova_service.results import ignored
from markova_service.schemas.simulation import SimulateRequest
from markova_service.storage.store import Account


def answer(upload: Upload, account: Account, media_type: str, should_stop: Callable[[], bool]) -> bytes:
    settings = account.store.settings
    parsed, learned = with_named_policy(read(upload, SimulateRequest, settings), account, takes_functions=True)
    options, model = parsed.request, parsed.simulator(account.find_model)
    stages, n_states = len(options.policy_by_stage or []), model.n_states if isinstance(model, Model) else 1
    check_limit(settings, "max_stage_values", stages * n_states, "The stages times the states")
    options = options.model_copy(update={"max_seconds": options.max_seconds or settings.default_max_seconds})
    with located(parsed.locate):
        result = simulation.run(model, options, learned, should_stop)
    unread = model.ignored_columns if isinstance(model, Model) else ()
    if media_type == reports.MEDIA_TYPE:
        data = reports.summarise_simulation(result, options, model, options.model.reference())
        data.warnings += ignored.as_sentences(unread)
        return reports.write([data])
    return ignored.in_json(json.write(result, settings, should_stop), unread)
