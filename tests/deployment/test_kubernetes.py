"""The manifest fits Kubernetes' schema, and its containers' commands work with their variables."""

import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from kubernetes_validate.utils import latest_version, validate

from markova_service.settings import Settings
from tests.manual import ROOT
from tests.server import free_port, running, serving
from tests.service.support import MACHINE, answer, assert_fault, created, learn, metric, result_of, rows, until

SERVICE, *DEPLOYMENTS = yaml.safe_load_all((ROOT / "service" / "kubernetes.yaml").read_text())
API, WORKER = (deployment["spec"]["template"]["spec"]["containers"][0] for deployment in DEPLOYMENTS)
# What Kubernetes sets in every pod for a Service named markova, without the prefix
LINK = "tcp://127.0.0.1:8000"
LINKS = {"port": LINK, "service_host": "127.0.0.1", "service_port": 8000, "port_8000_tcp": LINK}


def launch(container, secret):
    """A container's command and settings."""

    def value(variable):
        return variable["value"] if "value" in variable else secret[variable["valueFrom"]["secretKeyRef"]["key"]]

    settings = {variable["name"].removeprefix("MARKOVA_").lower(): value(variable) for variable in container["env"]}
    assert settings.keys() <= Settings.model_fields.keys()
    program, *arguments = container["command"]
    return [Path(sys.executable).with_name(program), *arguments], LINKS | settings


def passes_probes(client, container):
    with suppress(httpx.TransportError):
        paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")]
        return all(client.get(path).status_code == 200 for path in paths)


@pytest.mark.parametrize("version", ["1.30", latest_version()])
def test_the_manifest_fits_the_schema(version):
    for resource in (SERVICE, *DEPLOYMENTS):
        assert validate(resource, version, strict=True)


def test_the_service_and_the_probes_reach_the_ports_that_are_listened_on(monkeypatch):
    for name in ("MARKOVA_PORT", "MARKOVA_WORKER_PORT"):  # the second is set for a Service named markova-worker
        monkeypatch.setenv(name, "tcp://127.0.0.1:80")
    assert Settings().worker_port is None
    ports = [Settings().port, int(launch(WORKER, {"database-url": ""})[1]["worker_port"])]
    for container, port in zip((API, WORKER), ports, strict=True):
        assert container["ports"] == [{"name": "http", "containerPort": port}]
        assert {probe["httpGet"]["port"] for name, probe in container.items() if name.endswith("Probe")} == {"http"}
    assert SERVICE["spec"]["ports"][0]["targetPort"] == "http"
    labels = [deployment["spec"]["template"]["metadata"]["labels"] for deployment in DEPLOYMENTS]
    assert labels == [deployment["spec"]["selector"]["matchLabels"] for deployment in DEPLOYMENTS]
    assert [SERVICE["spec"]["selector"] == each for each in labels] == [True, False]


def test_the_containers_run_a_job_and_show_a_worker_that_keeps_crashing(new_database, tmp_path):
    secret = {"database-url": new_database().get("database_url", ""), "api-keys": "ann:hush"}
    shared, port = {"data_dir": tmp_path, "worker_timeout_seconds": 2}, free_port()
    (serve, api_settings), (work, worker_settings) = launch(API, secret), launch(WORKER, secret)
    with (
        serving(serve, **api_settings | shared) as server,
        server.client("hush") as api,
        server.client() as api_probe,
        running(work, **worker_settings | shared | {"worker_port": port}) as supervisor,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as worker,
    ):
        assert passes_probes(api_probe, API)
        until(lambda: passes_probes(worker, WORKER))
        result_of(api, created(learn(api, {"transitions": rows(MACHINE)})))
        assert metric(api, "markova_workers") == 1

        until(lambda: kill_workers(supervisor) or metric(worker, "markova_crashing_workers"))
        assert answer(worker.get("/healthz")) == {"status": "degraded"}
        assert worker.get("/readyz").status_code == 503
        assert metric(worker, "markova_worker_crashes_total") >= 3
        until(lambda: kill_workers(supervisor) or not metric(api, "markova_workers"))
        assert passes_probes(api_probe, API)


def kill_workers(command):
    for child in psutil.Process(command.pid).children():
        with suppress(psutil.NoSuchProcess):
            child.kill()


def test_a_server_whose_workers_cannot_start_is_not_ready_until_they_can():
    with serving(job_workers=1, worker_timeout_seconds=1) as server, server.client() as api:
        until(lambda: kill_workers(server.process) or api.get("/readyz").is_error)
        assert_fault(api.get("/readyz"), "keep crashing", 503)
        assert answer(api.get("/healthz")) == {"status": "degraded"}
        assert metric(api, "markova_crashing_workers") == 1
        until(lambda: api.get("/readyz").json() == {"status": "ok"})
        assert metric(api, "markova_crashing_workers") == 0
