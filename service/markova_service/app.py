"""Puts the service together."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import metadata

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

import markova
from markova_service import openapi, planning, problems
from markova_service.routes import ROUTERS
from markova_service.schemas.problems import Problem
from markova_service.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    package = metadata("markova")
    app = FastAPIOffline(
        title="Markova",
        summary=package["Summary"],
        version=package["Version"],
        lifespan=_lifespan,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=problems.HANDLERS,
        responses={"default": openapi.response("The request was refused.", Problem, problems.MEDIA_TYPE)},
    )
    app.state.settings = settings
    for router in ROUTERS:
        app.include_router(router)
    openapi.share_schemas(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Warms up in the background, so that health checks are answered while the kernels compile."""
    app.state.warm = asyncio.create_task(asyncio.to_thread(_warm_up))
    yield


def _warm_up() -> None:
    log = logging.getLogger("uvicorn.error")
    log.info("Loading the solvers. The first start compiles them, which takes longer.")
    markova.warm_up()
    planning.warm_up()
    gc.freeze()  # what is loaded by now stays, so no collection need walk it again
    log.info("Ready.")
