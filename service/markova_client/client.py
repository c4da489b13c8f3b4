"""A method for each endpoint. Keyword arguments are the request's fields."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import httpx

from markova_client import bodies
from markova_client.bodies import MODEL_FIELDS, ModelLike, as_json
from markova_client.errors import MarkovaError, Problem
from markova_client.jobs import Job, batch_results
from markova_client.logs import LOG_FIELDS, LogLike, log_body
from markova_client.results import Action, Document, Result
from markova_client.transport import Transport, segment
from markova_client.webhooks import Webhook

DEFAULT_URL = "http://127.0.0.1:8000"
ASYNC = "respond-async"


class Client:
    """A connection to a service. Keeps its connections open, and may be shared by threads.

    `url` and `api_key` default to MARKOVA_URL and MARKOVA_API_KEY. Other arguments go to `httpx.Client`.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retries: int = 5, timeout: float = 600, **http: Any
    ) -> None:
        url, api_key = url or os.environ.get("MARKOVA_URL") or DEFAULT_URL, api_key or os.environ.get("MARKOVA_API_KEY")
        session = httpx.Client(base_url=url, timeout=httpx.Timeout(timeout, connect=min(timeout, 10)), **http)
        if api_key:
            session.headers["Authorization"] = f"Bearer {api_key}"
        self._transport = Transport(session, retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    # Planning and learning

    def solve(self, model: ModelLike, **options: Any) -> Result:
        return Result(self._ask("/v1/solve", model, options))

    def evaluate(self, model: ModelLike, **options: Any) -> Result:
        return Result(self._ask("/v1/evaluate", model, options))

    def solve_table(self, model: ModelLike, **options: Any) -> Any:
        """As `solve`, but gives a `pyarrow.Table` with a row for every state, however many there are."""
        return self._ask("/v1/solve", model, options, as_table=True)

    def evaluate_table(self, model: ModelLike, **options: Any) -> Any:
        return self._ask("/v1/evaluate", model, options, as_table=True)

    def compare(self, model: ModelLike, **options: Any) -> Result:
        """Sets `policies` beside the optimal one, in each of the `scenarios`. The result has `rows`."""
        return Result(self._ask("/v1/compare", model, options))

    def compare_table(self, model: ModelLike, **options: Any) -> Any:
        """As `compare`, but gives the rows as a `pyarrow.Table`."""
        return self._ask("/v1/compare", model, options, as_table=True)

    def simulate(self, model: ModelLike, **options: Any) -> Document:
        return dict(self._ask("/v1/simulate", model, options))

    def solve_batch(
        self, requests: Iterable[Mapping[str, Any]], *, idempotency_key: str | None = None
    ) -> list[Result | Problem]:
        """Solves each request: a `model` and its options. A refused one gives a `Problem`, which is not raised."""
        return batch_results(self._batch(requests, idempotency_key))

    def learn(self, model: ModelLike, *, progress: bool | None = None, **options: Any) -> Result:
        """Learns from samples of a model, as a job, and waits for the result."""
        return self.start_learning(model, **options).result(progress=progress)

    # Jobs. Each of these takes a `webhook`, which is called when the job ends.

    def start_learning(self, model: ModelLike, **options: Any) -> Job:
        return self.job(self._ask("/v1/learn", model, options, ASYNC)["id"])

    def start_solving(self, model: ModelLike, **options: Any) -> Job:
        return self.job(self._ask("/v1/solve", model, options, ASYNC)["id"])

    def start_evaluating(self, model: ModelLike, **options: Any) -> Job:
        return self.job(self._ask("/v1/evaluate", model, options, ASYNC)["id"])

    def start_comparing(self, model: ModelLike, **options: Any) -> Job:
        return self.job(self._ask("/v1/compare", model, options, ASYNC)["id"])

    def start_batch(
        self,
        requests: Iterable[Mapping[str, Any]],
        *,
        idempotency_key: str | None = None,
        webhook: Webhook | None = None,
    ) -> Job:
        return self.job(self._batch(requests, idempotency_key, ASYNC, webhook)["id"])

    def job(self, job_id: str) -> Job:
        return Job(self._transport, job_id)

    def jobs(self, status: str | None = None) -> Iterator[Document]:
        return self._transport.pages("/v1/jobs", status=status)

    # Stored policies

    def act(self, name: str, state: Any, **options: Any) -> Action:
        """The action in one state. The options are `version`, `stage`, and `seed` for a randomised policy."""
        return self.act_many(name, [state], **options)[0]

    def act_many(self, name: str, states: Iterable[Any], **options: Any) -> list[Action]:
        actions: list[Action] = self._act(name, states, options)["actions"]
        return actions

    def explain(self, name: str, states: Iterable[Any], **options: Any) -> Result:
        """As `act_many`, but gives the `actions` with each available action's `q_values`, and the `action_gaps`."""
        return Result(self._act(name, states, options | {"include": ["q_values", "action_gaps"]}))

    def _act(self, name: str, states: Iterable[Any], options: dict[str, Any]) -> Document:
        listed = states if hasattr(states, "tolist") else list(states)
        return self._transport.post(f"/v1/policies/{segment(name)}/act", as_json({"states": listed, **options}))

    def store_policy(self, name: str, model: ModelLike = None, **options: Any) -> Document:
        """Stores your own `policy`, `policy_by_stage` or `policy_rule` as the name's next version.

        `policy` may be a file's `Path`. A model is then given as a stored one's `{"id": …}`.
        """
        path = f"/v1/policies/{segment(name)}/versions"
        if isinstance(options.get("policy"), Path):
            if model is not None and not (isinstance(model, Mapping) and model.keys() == {"id"}):
                raise TypeError("Beside a policy's file, give a stored model, as store_model returns it.")
            file, key = options.pop("policy"), options.pop("idempotency_key", None)
            body = bodies.as_file(file, options | {"model_id": model and model["id"]})
            assert body
            return self._transport.post(path, body, writes=True, key=key)
        if model is not None:
            return dict(self._ask(path, model, options, stores=True))
        key = options.pop("idempotency_key", None)
        return self._transport.post(path, as_json(options), writes=True, key=key)

    def policy_changes(
        self, name: str, version: int | None = None, *, since: int | None = None, limit: int | None = None
    ) -> Document:
        """The states in which a version acts differently from the one before it, or from the version `since`."""
        return self._transport.get(f"/v1/policies/{segment(name)}/changes", version=version, since=since, limit=limit)

    def policy(self, name: str, version: int | None = None) -> Document:
        """A stored policy, with `policy`, `policy_by_stage` or `function`. Map keys are states written as strings."""
        return self._transport.get(f"/v1/policies/{segment(name)}", version=version)

    def policy_csv(self, name: str, version: int | None = None) -> str:
        path = f"/v1/policies/{segment(name)}"
        return self._transport.send("GET", path, {"Accept": "text/csv"}, {"version": version}).text

    def policy_table(self, name: str, version: int | None = None) -> Any:
        """A stored policy as a `pyarrow.Table`."""
        return self._transport.table(f"/v1/policies/{segment(name)}", version=version)

    def policies(self) -> Iterator[Document]:
        return self._transport.pages("/v1/policies")

    def policy_versions(self, name: str) -> Iterator[Document]:
        return self._transport.pages(f"/v1/policies/{segment(name)}/versions")

    def delete_policy(self, name: str, version: int | None = None) -> None:
        """Deletes a version of a policy, or without one every version."""
        self._transport.send("DELETE", f"/v1/policies/{segment(name)}", query={"version": version})

    # Logs

    def learn_from_log(self, log: LogLike, *, progress: bool | None = None, **options: Any) -> Result:
        """Learns from a log, as a job, and waits for the result."""
        return self.start_learning_from_log(log, **options).result(progress=progress)

    def start_learning_from_log(
        self, log: LogLike, *, idempotency_key: str | None = None, webhook: Webhook | None = None, **options: Any
    ) -> Job:
        """Starts a job that learns from a log. One that is not stored yet is stored for the length of the call."""
        reading = {name: options.pop(name) for name in LOG_FIELDS if name in options}
        is_stored, key = isinstance(log, Mapping) and "id" in log, idempotency_key
        stored = log if is_stored else self.store_log(log, idempotency_key=key and f"{key} log", **reading)
        body = as_json({"log": stored, **{name.removesuffix("_"): value for name, value in options.items()}})
        try:
            return self.job(self._transport.post("/v1/learn", body, writes=True, key=key, webhook=webhook)["id"])
        finally:
            if not is_stored:
                with suppress(MarkovaError):
                    self.delete_log(stored["id"])

    def store_log(self, log: LogLike, *, idempotency_key: str | None = None, **options: Any) -> dict[str, str]:
        """Stores a log, and gives `{"id": …}`, which stands for it."""
        return {"id": self._transport.post("/v1/logs", log_body(log, options), writes=True, key=idempotency_key)["id"]}

    def log(self, log_id: str) -> Document:
        return self._transport.get(f"/v1/logs/{segment(log_id)}")

    def logs(self) -> Iterator[Document]:
        return self._transport.pages("/v1/logs")

    def delete_log(self, log_id: str) -> None:
        self._transport.send("DELETE", f"/v1/logs/{segment(log_id)}")

    # Stored and built-in models

    def store_model(self, model: ModelLike, *, idempotency_key: str | None = None, **options: Any) -> dict[str, str]:
        """Stores a model, and gives `{"id": …}`, which stands for it in any call."""
        if unknown := options.keys() - set(MODEL_FIELDS):
            raise TypeError(f"A model has no option {min(unknown)!r}. It takes {', '.join(MODEL_FIELDS)}.")
        form, own = bodies.model_of(model, options)
        return self._store(bodies.as_file(form, own) or as_json(form), idempotency_key)

    def model(self, model_id: str) -> Document:
        return self._transport.get(f"/v1/models/{segment(model_id)}")

    def models(self) -> Iterator[Document]:
        return self._transport.pages("/v1/models")

    def delete_model(self, model_id: str) -> None:
        self._transport.send("DELETE", f"/v1/models/{segment(model_id)}")

    def builtins(self) -> Document:
        return self._transport.get("/v1/builtins")

    def is_alive(self) -> bool:
        return self._answers("/healthz")

    def is_ready(self) -> bool:
        return self._answers("/readyz")

    def _answers(self, path: str) -> bool:
        with suppress(httpx.TransportError):
            return self._transport.http.get(path).is_success
        return False

    def _store(self, body: bodies.Body, key: str | None = None) -> dict[str, str]:
        return {"id": self._transport.post("/v1/models", body, writes=True, key=key)["id"]}

    def _ask(
        self,
        path: str,
        model: ModelLike,
        options: dict[str, Any],
        prefer: str = "",
        as_table: bool = False,
        stores: bool = False,
    ) -> Any:
        key, webhook = options.pop("idempotency_key", None), options.pop("webhook", None)
        if webhook and not prefer:
            raise TypeError("Only a job has a webhook. Start one, as start_solving does.")
        form, own = bodies.model_of(model, options)
        # lambda_ stands for lambda, which Python keeps for itself.
        fields = {name.removesuffix("_"): value for name, value in options.items() if name not in MODEL_FIELDS}
        writes = bool(stores or prefer or fields.get("save_as"))

        def post(body: bodies.Body) -> Any:
            if as_table:
                return self._transport.table(path, body, writes=writes, key=key)
            return self._transport.post(path, body, writes=writes, key=key, prefer=prefer, webhook=webhook)

        if (file := bodies.as_file(form, own)) is None:
            return post(as_json({"model": form, **fields}))
        if all(isinstance(fields[name], str | int | float) for name in fields.keys() - {"uncertainty"}) and not stores:
            return post(replace(file, query=file.query | bodies.as_query(fields)))
        # A policy does not fit in a query, so the table is stored for as long as the call lasts.
        stored = self._store(file, key and f"{key} model")
        try:
            return post(as_json({"model": stored, **fields}))
        finally:
            with suppress(MarkovaError):
                self.delete_model(stored["id"])

    def _batch(
        self, requests: Iterable[Mapping[str, Any]], key: str | None, prefer: str = "", webhook: Webhook | None = None
    ) -> Document:
        def written(request: Mapping[str, Any]) -> Document:
            if "model" not in request:
                return dict(request)
            form, _ = bodies.model_of(request["model"], request)
            if isinstance(form, Path):
                raise ValueError(f"A batch is JSON, and cannot hold {form.name!r}. Give it store_model(path) instead.")
            return {name: value for name, value in request.items() if name not in MODEL_FIELDS} | {"model": form}

        items = list(map(written, requests))
        writes, body = bool(prefer) or any(item.get("save_as") for item in items), as_json({"requests": items})
        return self._transport.post("/v1/solve/batch", body, writes=writes, key=key, prefer=prefer, webhook=webhook)
