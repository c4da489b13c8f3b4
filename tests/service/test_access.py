"""Who is let in, and what the operator is told of it."""

import stat

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from pydantic import ValidationError

from markova_service.access.keys import with_a_key_if_exposed
from markova_service.app import create_app
from markova_service.settings import Settings
from tests.service.support import answer, problem


def get(settings, path, **headers):
    """Asks the application itself, so that no test listens beyond loopback."""

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(settings))) as client:
            return await client.get(f"http://markova.test{path}", headers=headers)

    with start_blocking_portal() as portal:  # in a thread, since the browser may hold this one's event loop
        return portal.call(ask)


def test_a_web_page_cannot_use_a_service_without_keys(server, api):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        answer(api.get("/v1/jobs", headers={"Host": host}))
    answer(api.get("/v1/jobs", headers={"Origin": server.url}))
    for host in ("rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:8000", "0.0.0.0", "[", ""):
        problem(api.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}), 403)
    for origin in ("https://elsewhere.test", "null", "http://127.0.0.1:1", f"{server.url}.elsewhere.test"):
        problem(api.post("/v1/solve", json={}, headers={"Origin": origin}), 403)


def test_an_exposed_service_makes_a_key_keeps_it_and_shows_it_once(tmp_path, capsys):
    exposed = Settings(host="0.0.0.0", data_dir=tmp_path)
    settings = with_a_key_if_exposed(exposed)
    secret = (tmp_path / "api-key").read_text().strip()
    assert capsys.readouterr().err.count(secret) == 1
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600
    assert with_a_key_if_exposed(exposed) == settings
    assert secret not in "".join(capsys.readouterr()) + repr(settings) + settings.model_dump_json()
    problem(get(settings, "/v1/builtins", Host="localhost"), 401)
    answer(get(settings, "/v1/builtins", Authorization=f"Bearer {secret}"))


def test_running_open_takes_a_setting(tmp_path):
    settings = with_a_key_if_exposed(Settings(host="0.0.0.0", data_dir=tmp_path, open_access=True))
    answer(get(settings, "/v1/builtins", Origin="https://gateway.test"))
    assert not (tmp_path / "api-key").exists()


@pytest.mark.parametrize(
    "given",
    [
        *({"api_keys": keys} for keys in ("hush", "ann:", ":hush", "ann:hush,bob:hush", "ann:hush hush", " , ")),
        {"api_keys": "ann:hush", "open_access": True},
        {"database_url": "mysql://ann:hush@localhost/markova"},
        {"database_url": "postgresql://ann:hush@hush@localhost/markova"},
    ],
)
def test_a_mistake_in_a_secret_setting_is_refused_and_not_shown(given):
    with pytest.raises(ValidationError) as refusal:
        Settings(**given)
    assert "hush" not in str(refusal.value)
