"""What HTTP's standards ask of headers and redirects."""

import uuid

import pytest

from markova_service.storage import tables
from tests.service.support import MACHINE, PARQUET, answer, created, learn, problem, result_of, rows, solve, store_of

MODEL = {"transitions": rows(MACHINE)}
BODY = {"model": MODEL, "discount": 0.5}


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        (["text/csv;q=0.1, */*"], "application/json"),
        (["text/html;q=0.9, application/*"], "application/json"),
        (["application/json;q=0.1, text/*"], "text/csv"),
        (["application/json;q=0, application/*"], PARQUET),
        (["text/csv; charset=utf-8 ;\tQ=.2, application/json;q=0.3"], "application/json"),
        (["*/*, text/csv"], "text/csv"),
        (["text/csv, application/json"], "text/csv"),
        (["application/json;q=0.5", "text/csv"], "text/csv"),
        (["application/xml"], "application/json"),
    ],
)
def test_the_most_specific_range_gives_each_type_its_weight(api, accept, media_type):
    response = api.post("/v1/solve", json=BODY, headers=[("Accept", line) for line in accept])
    assert response.headers["content-type"].startswith(media_type)


@pytest.mark.parametrize("accept", ["application/json;q=0", "*/*;q=0"])
def test_a_refused_type_is_never_sent(api, accept):
    problem(api.post("/v1/solve", json=BODY, headers={"Accept": accept}), 406)


def test_negotiated_answers_vary_by_accept(api):
    result_of(api, job := created(learn(api, MODEL, save_as=(name := uuid.uuid4().hex))))
    for response in (solve(api, MODEL), api.get(f"/v1/jobs/{job}/result"), api.get(f"/v1/policies/{name}")):
        assert response.headers["vary"] == "Accept"
    assert "vary" not in api.get(f"/v1/jobs/{job}").headers


def test_a_405_lists_every_method_of_its_path(api):
    for path, operations in answer(api.get("/openapi.json"))["paths"].items():
        problem(response := api.patch(path), 405)
        expected = {method.upper() for method in operations} | ({"HEAD"} if "get" in operations else set())
        assert set(response.headers["allow"].split(", ")) == expected, path
    assert api.post("/docs/assets/swagger-ui.css").headers["allow"] == "GET, HEAD"


def test_a_trailing_slash_is_redirected_with_no_scheme_or_host(api):
    response = api.get("/v1/policies/a%20b/?version=1", headers={"X-Forwarded-Proto": "https"})
    assert (response.status_code, response.headers["location"]) == (307, "/v1/policies/a%20b?version=1")
    assert answer(api.post("/v1/solve/", json=BODY, follow_redirects=True))["status"] == "converged"
    for path in ("/v1/nothing/", "/v1/jobs%2F", "/docs/assets"):
        problem(api.get(path), 404)


def test_a_quoted_idempotency_key_is_the_same_key(api, server):
    def store(key):
        return created(api.post("/v1/models", json=MODEL, headers={"Idempotency-Key": key}), 201)

    key = uuid.uuid4().hex
    assert store(f'"{key}"') == store(key) != store(f'"{key}')
    assert store(rf'{key}"\ x') == store(rf'"{key}\"\\ x"')
    assert store(longest := key.ljust(255, "x")) == store(f'"{longest}"')
    problem(api.post("/v1/models", json=MODEL, headers={"Idempotency-Key": '""'}))

    first = store(old := f"{key} old")
    with store_of(server).database.writing() as connection:  # as the first release stored a quoted key
        connection.execute(tables.idempotency_keys.update().filter_by(key=old).values(key=f'"{old}"'))
        connection.execute(tables.blobs.update().filter_by(name=old).values(name=f'"{old}"'))
    assert store(f'"{old}"') == first
