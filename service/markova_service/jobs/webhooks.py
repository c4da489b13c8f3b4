"""Which webhooks a job may name, and how one is called, as the Standard Webhooks specification has it."""

import asyncio
import base64
import hmac
import random
import time
from contextlib import suppress
from datetime import timedelta
from functools import cache

import httpx

from markova.errors import quote
from markova_service.errors import ServiceError
from markova_service.schemas.jobs import WebhookState
from markova_service.settings import Settings
from markova_service.storage.tables import now
from markova_service.storage.webhooks import Call, Webhook

LONGEST_URL = 2000
SECRET_PREFIX, SECRET_BYTES = "whsec_", range(24, 65)
PORTS = {"http": 80, "https": 443}
# From looking up the host to the end of the answer's headers
CALL_SECONDS = 15
# The pauses between attempts add up to three days.
MOST_ATTEMPTS, FIRST_PAUSE, GROWTH, LONGEST_PAUSE = 15, 5, 3, 12 * 3600

_tls = cache(httpx.create_ssl_context)


def accept(url: str | None, secret: str | None, settings: Settings) -> Webhook | None:
    """The webhook that a request's headers name. No refusal repeats the secret, or more of the URL than its host."""
    if url is None and secret is None:
        return None
    if url is None or secret is None:
        raise ServiceError("invalid-request", "A webhook needs both headers, Webhook-Url and Webhook-Secret.")
    return Webhook(str(_allowed(url, settings)), _decoded(secret))


def _allowed(given: str, settings: Settings) -> httpx.URL:
    """The URL as the client that calls it reads it, so that no other reading can pass for a listed host."""
    url = httpx.URL()
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(given if len(given) <= LONGEST_URL else "")
    if url.scheme not in PORTS or not url.raw_host or url.userinfo:
        advice = f"of up to {LONGEST_URL:,} characters, with no user or password, such as https://hooks.example/jobs"
        raise ServiceError("invalid-request", f"Webhook-Url must be an http or https URL {advice}.")
    host, usual = url.raw_host.decode().lower(), PORTS[url.scheme]
    port, listed = usual if url.port is None else url.port, settings.webhook_addresses()
    if (host, port) not in listed and not (port == usual and (host, None) in listed):
        detail = f"Webhooks may not go to {quote(url.netloc.decode())}. Have it added to MARKOVA_WEBHOOK_HOSTS."
        raise ServiceError("invalid-request", detail)
    return url


def _decoded(secret: str) -> bytes:
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
        if secret.startswith(SECRET_PREFIX) and len(key) in SECRET_BYTES:
            return key
    advice = "such as what `openssl rand -base64 32` prints"
    raise ServiceError("invalid-request", f"Webhook-Secret must be whsec_ and then 24 to 64 bytes in base64, {advice}.")


def make(call: Call, settings: Settings) -> WebhookState:
    """Makes one attempt, and says how the webhook stands after it."""
    state = WebhookState(url=call.webhook.url, attempts=call.attempts)
    pause = FIRST_PAUSE * GROWTH ** (min(call.attempts, MOST_ATTEMPTS) - 1)
    is_last = call.attempts >= MOST_ATTEMPTS
    try:
        # The list may have changed since the job was accepted.
        response = asyncio.run(_post(_allowed(call.webhook.url, settings), call))
    except ServiceError as refusal:
        error = str(refusal)
    except TimeoutError:
        error = f"The receiver did not answer within {CALL_SECONDS} s."
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as failure:
        error = f"The call failed: {type(failure).__name__}."  # its text may quote what the host sent
    else:
        if response.is_success:
            return state.model_copy(update={"status": "delivered"})
        error, is_last = f"The receiver answered {response.status_code}.", is_last or response.status_code == 410
        with suppress(ValueError):
            pause = max(pause, int(response.headers.get("retry-after", "")))
    due = now() + timedelta(seconds=min(pause, LONGEST_PAUSE) * random.uniform(1, 1.1))
    return state.model_copy(update={"error": error} | ({"status": "failed"} if is_last else {"next_attempt_at": due}))


async def _post(url: httpx.URL, call: Call) -> httpx.Response:
    """The answer's status and headers. It is asynchronous for the sake of one deadline on the whole call."""
    message_id, sent_at = f"msg_{call.job_id}", str(int(time.time()))
    signature = hmac.digest(call.webhook.secret, f"{message_id}.{sent_at}.".encode() + call.body, "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    # A client for each call, so that no cookie or connection passes from one name to another
    client = httpx.AsyncClient(verify=_tls(), trust_env=False, follow_redirects=False, timeout=None)
    request = client.stream("POST", url, headers=headers, content=call.body)
    async with asyncio.timeout(CALL_SECONDS), client, request as response:
        return response
