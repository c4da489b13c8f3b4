"""Puts the service together."""

import asyncio
import gc
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import metadata

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

import markova
from markova_service import problems, warming
from markova_service.access.authentication import Authentication
from markova_service.batches.pool import Pool
from markova_service.errors import ServiceError
from markova_service.monitoring.log import RequestLog
from markova_service.monitoring.metrics import Metrics
from markova_service.monitoring.observer import Observer
from markova_service.monitoring.worker_health import WorkerHealth
from markova_service.routes import ROUTERS
from markova_service.schemas.problems import Problem
from markova_service.settings import Settings
from markova_service.storage.database import UNAVAILABLE, cause_of
from markova_service.storage.store import Store
from markova_service.web import openapi
from markova_service.web.handlers import HANDLERS
from markova_service.web.load import Load, ReleaseBodies
from markova_service.web.negotiation import VaryByAccept

log = logging.getLogger(__name__)


def create_app(
    settings: Settings, is_stopping: Callable[[], bool] = lambda: False, workers: WorkerHealth | None = None
) -> FastAPI:
    """The FastAPI application. Calls that wait for a job end early once `is_stopping()`."""
    package = metadata("markova")
    app = FastAPIOffline(
        title="Markova",
        summary=package["Summary"],
        version=package["Version"],
        lifespan=_lifespan,
        redoc_url=None,
        redirect_slashes=False,  # the handler of a 404 does it
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=HANDLERS,
        responses={"default": openapi.response("The request was refused.", Problem, json_type=problems.MEDIA_TYPE)},
    )
    app.state.settings, app.state.store, app.state.is_stopping = settings, Store(settings), is_stopping
    app.state.pool = Pool(settings)
    app.state.load = load = Load(settings)
    app.state.workers = workers = workers or WorkerHealth()
    app.state.metrics = metrics = Metrics(app.state.store, load, workers)
    app.state.requests = requests = RequestLog()
    # A request passes through these from last to first.
    app.add_middleware(VaryByAccept)
    app.add_middleware(ReleaseBodies, load=load)
    app.add_middleware(Authentication, settings=settings)
    app.add_middleware(Observer, metrics=metrics, requests=requests if settings.log_requests else None)
    for router in ROUTERS:
        app.include_router(router)
    openapi.share_schemas(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Warms up in the background, so that health checks are answered while the kernels compile."""
    app.state.warm = warm = asyncio.create_task(asyncio.to_thread(_warm_up, app.state.store))
    warm.add_done_callback(lambda _: threading.Thread(target=_open, args=(app.state.store,), daemon=True).start())
    threading.Thread(target=app.state.requests.keep_writing, daemon=True).start()
    yield
    with suppress(TimeoutError):  # nobody may be reading
        await asyncio.wait_for(asyncio.to_thread(app.state.requests.flush), 1)


def _warm_up(store: Store) -> None:
    log.info("Loading the solvers. The first start compiles them, which takes longer.")
    warming.load_kernels(store)
    log.info("Ready. The data is in %s.", "PostgreSQL" if store.settings.database_url else store.settings.data_dir)


def _open(store: Store) -> None:
    """Loads what the first job would otherwise wait for. If this fails, that job's request tries again."""
    try:
        store.jobs.queue()
    except (*UNAVAILABLE, ServiceError) as error:
        log.error("The database cannot be used yet: %s", cause_of(error))
    markova.from_gymnasium("FrozenLake-v1")
    gc.freeze()
