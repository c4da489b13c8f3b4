"""Models with known values, and ways to read answers."""

import io
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from prometheus_client.parser import text_string_to_metric_families

from markova_service.settings import Settings
from markova_service.storage.store import Store

JSON = {"Content-Type": "application/json"}
ASYNC = {"Prefer": "respond-async"}
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.stream"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
NAMES = ("state", "action", "next_state", "probability", "reward")

# At a discount of 1/2 with repairs: worn = -3 + good / 2, and good = 12 + (good + worn) / 4.
MACHINE = [
    ("good", "run", "good", 0.5, 12),
    ("good", "run", "worn", 0.5, 12),
    ("worn", "run", "worn", 1, 1),
    ("worn", "repair", "good", 1, -3),
]
MACHINE_VALUES = {"good": 18, "worn": 6}


def rows(table):
    return [dict(zip(NAMES, row, strict=True)) for row in table]


def columns(table):
    return dict(zip(NAMES, map(list, zip(*table, strict=True)), strict=True))


def loops(n, label=int):
    """State s pays s for ever, so at a discount of 1/2 it is worth 2s."""
    return [(label(s), "stay", label(s), 1, s) for s in range(n)]


# A solve that never converges: the span shrinks by only the discount at each sweep.
ENDLESS = {"model": {"transitions": rows(loops(2))}, "discount": 1 - 1e-9, "method": "value_iteration"}


def encode(media_type, table, batch_rows=3):
    table, sink = pa.table(table), io.BytesIO()
    if media_type == PARQUET:
        pq.write_table(table, sink, row_group_size=batch_rows)
    else:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table, batch_rows)
    return sink.getvalue()


def solve(api, model, **options):
    return api.post("/v1/solve", json={"model": model, "discount": 0.5, **options})


def post_text(api, text):
    return api.post("/v1/solve", content=text, headers=JSON)


def post_file(api, content, media_type="text/csv", path="/v1/solve", **query):
    return api.post(path, content=content, headers={"Content-Type": media_type}, params={"discount": 0.5} | query)


def answer(response):
    assert response.status_code == 200, response.text[:2000]
    return response.json()


def assert_values(response, expected):
    result = answer(response)
    assert result["states"] == list(expected)
    np.testing.assert_allclose(result["values"], list(expected.values()), rtol=0, atol=result["tolerance"])


def problem(response, status=422):
    assert response.status_code == status, response.text[:2000]
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["error_count"] >= len(document["errors"]) > 0
    return document


def assert_fault(response, mention, status=422, **place):
    """The response lists one fault, in this place."""
    (error,) = problem(response, status)["errors"]
    assert mention in error.pop("detail")
    assert error == place


def created(response, status=202):
    """The id of the job or model that the response announces."""
    assert response.status_code == status, response.text[:2000]
    assert response.headers["location"].endswith(f"/{response.json()['id']}")
    return response.json()["id"]


def store(api, model):
    return {"id": created(api.post("/v1/models", json=model), 201)}


def learn(api, model, headers=None, **options):
    return api.post("/v1/learn", json={"model": model, "discount": 0.5, "steps": 1000, **options}, headers=headers)


def ended(api, job):
    return answer(api.get(f"/v1/jobs/{job}", headers={"Prefer": "wait=55"}))


def result_of(api, job, status="succeeded"):
    assert (found := ended(api, job))["status"] == status, found
    return answer(api.get(f"/v1/jobs/{job}/result"))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return found


def until_running(api, job):
    until(lambda: answer(api.get(f"/v1/jobs/{job}"))["status"] == "running")


def pages(api, path, field="id", **query):
    page = answer(api.get(path, params=query))
    rest = pages(api, path, field, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
    return [[item[field] for item in page["items"]], *rest]


def metric(api, name, **labels):
    samples = (
        sample for family in text_string_to_metric_families(api.get("/metrics").text) for sample in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def store_of(server, **settings):
    """Its data, as another of its processes would open it."""
    return Store(Settings(data_dir=server.data_dir, database_url=server.database_url or "", **settings))


def stored_blobs(server, holder):
    return {name for (name,) in server.query("SELECT name FROM blobs WHERE holder = :holder", holder=holder)}
