"""Webhooks. Calls go only to a receiver on loopback, where the specification's own library checks them."""

import base64
import threading
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
import standardwebhooks
from pydantic import ValidationError

from markova_client import Client, Webhook
from markova_service.errors import ServiceError
from markova_service.jobs import webhooks as calls
from markova_service.settings import Settings
from markova_service.storage import webhooks
from markova_service.storage.jobs import JobSpec
from markova_service.storage.store import Store
from markova_service.workers.webhooks import CALLS_A_NAME
from tests.server import serving
from tests.service.support import (
    ENDLESS,
    MACHINE,
    answer,
    assert_fault,
    created,
    ended,
    learn,
    pages,
    rows,
    until,
    until_running,
)

MODEL = {"transitions": rows(MACHINE)}
KEY = b"a key of thirty-two bytes, hush!"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


class Receiver(ThreadingHTTPServer):
    """Answers with the statuses that end a path, as in /name/500/204, then with 200. /slow never finishes."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answering)
        self.address, self.calls, self.closing = f"127.0.0.1:{self.server_port}", defaultdict(list), threading.Event()

    def hook(self, path):
        return Webhook(f"http://{self.address}{path}", SECRET)

    def events(self, path, count=1):
        until(lambda: len(self.calls[path]) >= count)
        return [standardwebhooks.Webhook(SECRET).verify(body, headers) for body, headers in self.calls[path]]


class Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        body, earlier = self.rfile.read(int(self.headers["content-length"])), self.server.calls[self.path]
        status = [*map(int, self.path.split("/")[2:]), 200][len(earlier)] if "slow" not in self.path else 200
        earlier.append((body, {name.lower(): value for name, value in self.headers.items()}))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Set-Cookie", "who=ann; Path=/")
        self.send_header("Retry-After", "600" if status == 429 else "0")
        while "slow" in self.path and not self.server.closing.wait(0.05):
            self.send_header("Still", "here")
            self.flush_headers()
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        running.handle_error = lambda *_: None  # callers hang up on slow answers
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.closing.set()
        running.shutdown()


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "log"


@pytest.fixture(scope="module")
def hooked(new_database, receiver, log):
    settings = {"job_workers": 1, "api_keys": "ann:a,bob:b", "webhook_hosts": receiver.address, **new_database()}
    with log.open("ab") as output, serving(output=output, **settings) as server:
        yield server


@pytest.fixture
def ann(hooked):
    with hooked.client("a") as client:
        yield client


def state(api, job, **wanted):
    def found():
        webhook = answer(api.get(f"/v1/jobs/{job}"))["webhook"]
        return wanted.items() <= webhook.items() and webhook

    return until(found)


def test_every_kind_of_job_calls_its_webhook_and_the_secret_is_kept(hooked, ann, receiver, log, tmp_path):
    (file := tmp_path / "loop.csv").write_text("state,action,next_state,reward\n0,0,0,1\n")
    steps = {"state": [0], "action": [0], "next_state": [0], "reward": [1]}
    with Client(hooked.url, "a") as client:
        starts = [
            lambda **hook: client.start_learning(MODEL, discount=0.5, steps=100, **hook),
            lambda **hook: client.start_learning_from_log(steps, discount=0.5, **hook),
            lambda **hook: client.start_solving(file, discount=0.5, **hook),
            lambda **hook: client.start_evaluating(file, discount=0.5, policy={"0": 0}, **hook),
            lambda **hook: client.start_comparing(MODEL, discount=0.5, policies={"any": {"policy": "uniform"}}, **hook),
            lambda **hook: client.start_batch([{"model": MODEL, "discount": 0.5}], **hook),
        ]
        for number, start in enumerate(starts):
            job = start(webhook=receiver.hook(path := f"/private{number}")).id
            (event,) = receiver.events(path)
            webhook = state(ann, job, status="delivered", attempts=1, error=None, url=receiver.hook(path).url)
            assert (event["type"], event["data"] | {"webhook": webhook}) == ("job.succeeded", ended(ann, job))
            assert "cookie" not in receiver.calls[path][0][1]
        with pytest.raises(TypeError, match="Only a job"):
            client.solve(MODEL, discount=0.5, webhook=receiver.hook("/never"))
    assert not hooked.query("SELECT * FROM webhooks")
    assert SECRET[6:] not in ann.get("/v1/jobs").text + log.read_text() + repr(receiver.hook("/"))
    assert "private" not in log.read_text()


def test_a_job_that_ends_in_any_other_way_calls_too(ann, receiver):
    def endless(path):  # a webhook alone makes it a job
        return created(ann.post("/v1/solve", json=ENDLESS, headers=receiver.hook(path).headers()))

    until_running(ann, running := endless("/running"))
    assert state(ann, running)["status"] == "pending"
    ann.post(f"/v1/jobs/{endless('/queued')}/cancel")
    ann.delete(f"/v1/jobs/{endless('/deleted')}")
    ann.post(f"/v1/jobs/{running}/cancel")
    noisy = [row | {"noise_std": 1} for row in rows([(s, 0, t, 0.5, 1) for s in (0, 1) for t in (0, 1)])]
    reckless = {"method": "td", "policy": "uniform", "lambda": 1, "step_size": {"constant": 1}, "discount": 0.99}
    learn(ann, {"transitions": noisy}, receiver.hook("/failed").headers(), steps=100_000, seed=0, **reckless)
    events = [receiver.events(path)[0] for path in ("/running", "/queued", "/deleted", "/failed")]
    assert [event["type"] for event in events] == ["job.cancelled", "job.cancelled", "job.deleted", "job.failed"]
    assert events[-1]["data"]["error"]["type"] == "/problems/diverged"


def test_a_redirect_is_not_followed_and_the_call_is_made_again_after_a_kill(hooked, ann, receiver):
    job = created(learn(ann, MODEL, receiver.hook(path := "/moved/307").headers()))
    assert state(ann, job, status="pending", error="The receiver answered 307.")["next_attempt_at"]
    psutil.Process(hooked.process.pid).children()[0].kill()
    first, second = receiver.events(path, 2)
    assert first == second
    assert len({headers["webhook-id"] for _, headers in receiver.calls[path]}) == 1
    state(ann, job, status="delivered", error=None, next_attempt_at=None)
    assert "/elsewhere" not in receiver.calls


def test_a_repeat_has_the_same_webhook(ann, receiver):
    first, other = (receiver.hook(path).headers() | {"Idempotency-Key": "once"} for path in ("/once", "/other"))
    assert created(learn(ann, MODEL, first)) == created(learn(ann, MODEL, first))
    assert_fault(learn(ann, MODEL, other), "different request")


def test_a_webhook_that_is_not_allowed_is_refused_and_makes_no_job(api, ann):
    before = pages(ann, "/v1/jobs")
    for client in (api, ann):  # the first lists no host, as is the default
        assert_fault(learn(client, MODEL, Webhook("https://hooks.example/", SECRET).headers()), "WEBHOOK_HOSTS")
    assert_fault(learn(ann, MODEL, {"Webhook-Url": "https://hooks.example/"}), "both headers")
    assert pages(ann, "/v1/jobs") == before


def test_a_slow_receiver_holds_up_neither_jobs_nor_another_names_calls(hooked, ann, receiver):
    jobs = [created(learn(ann, MODEL, receiver.hook("/slow").headers())) for _ in range(CALLS_A_NAME + 1)]
    receiver.events("/slow", CALLS_A_NAME)
    with hooked.client("b") as bob:
        state(bob, created(learn(bob, MODEL, receiver.hook("/bob").headers())), status="delivered")
    assert (ended(ann, jobs[-1])["status"], state(ann, jobs[-1])["attempts"]) == ("succeeded", 0)


LISTED = Settings(webhook_hosts="Hooks.example, other.example:8443")


@pytest.mark.parametrize("url", ["https://HOOKS.example/a?b", "http://hooks.example:80", "https://other.example:8443"])
def test_a_listed_host_is_accepted(url):
    assert calls.accept(url, SECRET, LISTED).secret == KEY


@pytest.mark.parametrize(
    ("url", "secret", "mention"),
    [
        *((f"https://{host}", SECRET, "WEBHOOK_HOSTS") for host in ("a.hooks.example", "hooks.example.example")),
        *((f"https://{host}", SECRET, "WEBHOOK_HOSTS") for host in ("hooks.example:8443", "other.example")),
        *(
            (url, SECRET, "must be an http")
            for url in ("hooks.example", "ftp://hooks.example", "http://hooks.example:port", "")
        ),
        ("https://hooks.example@else.example", SECRET, "no user"),
        (f"https://hooks.example/{'a' * 2000}", SECRET, "2,000"),
        *(("https://hooks.example", secret, "whsec_") for secret in (SECRET[6:], SECRET[:22], "whsec_é", "")),
    ],
    ids=lambda given: given[:30],
)
def test_any_other_url_or_secret_is_refused(url, secret, mention):
    with pytest.raises(ServiceError, match=mention):
        calls.accept(url, secret, LISTED)


def test_the_list_holds_only_hosts():
    for wrong in ("https://hooks.example", "*.example"):
        with pytest.raises(ValidationError, match="host or host:port"):
            Settings(webhook_hosts=wrong)


@pytest.mark.parametrize(
    ("path", "attempts", "mention", "pause"),
    [
        ("/third/500", 3, "500", 45),
        ("/limited/429", 1, "429", 600),
        ("/late/500", 14, "500", 12 * 3600),
        ("/last/500", 15, "500", None),
        ("/gone/410", 1, "410", None),
        ("/slow/drip", 1, "did not answer", 5),
        ("/delisted", 1, "WEBHOOK_HOSTS", 5),
    ],
)
def test_pauses_grow_until_the_attempts_run_out(receiver, monkeypatch, path, attempts, mention, pause):
    monkeypatch.setattr(calls, "CALL_SECONDS", 0.3 if "slow" in path else 15)
    call = webhooks.Call("job", "ann", webhooks.Webhook(receiver.hook(path).url, KEY), b"{}", attempts)
    before = datetime.now(UTC)
    found = calls.make(call, Settings(webhook_hosts="" if path == "/delisted" else receiver.address))
    assert mention in found.error
    assert found.status == ("pending" if pause else "failed")
    if pause:
        assert before + timedelta(0, pause) <= found.next_attempt_at <= datetime.now(UTC) + timedelta(0, 1.1 * pause)
    assert "/delisted" not in receiver.calls


def test_a_call_whose_worker_died_is_made_again_and_only_the_latest_attempt_counts(new_database, tmp_path):
    store = Store(Settings(data_dir=tmp_path, **new_database()))
    store.jobs.queue()
    with store.database.writing() as connection:
        job = store.jobs.add(
            connection, "ann", "test", JobSpec({}, None), webhooks.Webhook("https://hooks.example", KEY)
        )
    assert not webhooks.claim(store.database, datetime.now(UTC), [])
    with store.database.writing() as connection:
        store.jobs.cancel(connection, "ann", job.id)
    leases = [datetime.now(UTC) + timedelta(hours=hours) for hours in (0, 1, 1)]
    lost, second, third = (webhooks.claim(store.database, until, []) for until in leases)
    assert (lost.attempts, second.attempts, second.body, third) == (1, 2, lost.body, None)
    webhooks.record(store.database, job.id, job.webhook.model_copy(update={"attempts": 1, "status": "failed"}))
    assert store.jobs.get("ann", job.id).webhook.status == "pending"


def test_deleting_jobs_cannot_pile_up_calls_without_limit(new_database, tmp_path, receiver):
    store = Store(Settings(data_dir=tmp_path, max_queued_jobs=2, **new_database()))
    store.jobs.queue()

    def add(owner):
        with store.database.writing() as connection:
            hook = webhooks.Webhook(receiver.hook("/never").url, KEY)
            return store.jobs.add(connection, owner, "solve", JobSpec({}, None), hook).id

    for owner in ("ann", "ann", "bob"):
        store.jobs.delete(owner, add(owner))
    with pytest.raises(ServiceError, match="2 of your deleted jobs"):
        add("ann")
