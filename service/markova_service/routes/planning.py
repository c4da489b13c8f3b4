"""Solving and evaluating."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from markova_service import openapi, running
from markova_service.planning import PlanRequest, prepare
from markova_service.schemas.examples import EVALUATE_EXAMPLES, SOLVE_EXAMPLES
from markova_service.schemas.planning import EvaluateRequest, EvaluateResult, SolveRequest, SolveResult
from markova_service.uploads import JSON, receive

router = APIRouter(tags=["Planning"])

# JSON up to this size is read in a few milliseconds at most. A file as small may unpack to millions of rows.
SMALL_BODY = 2**15


@router.post(
    "/v1/solve",
    responses={200: openapi.response("The optimal values and policy.", SolveResult)},
    openapi_extra=openapi.upload(SolveRequest, SOLVE_EXAMPLES),
)
async def solve(request: Request) -> Response:
    """Finds an optimal policy and its values, with bounds on their error."""
    return await _answer(request, SolveRequest)


@router.post(
    "/v1/evaluate",
    responses={200: openapi.response("The policy's values.", EvaluateResult)},
    openapi_extra=openapi.upload(EvaluateRequest, EVALUATE_EXAMPLES),
)
async def evaluate(request: Request) -> Response:
    """Finds the values of a given policy, with a bound on their error."""
    return await _answer(request, EvaluateRequest)


async def _answer(request: Request, schema: type[PlanRequest]) -> Response:
    state = request.app.state
    settings = state.settings
    upload = await receive(request, settings)
    await asyncio.shield(state.warm)

    def prepare_and_answer(should_stop: Callable[[], bool]) -> bytes:
        return prepare(upload, schema, settings).answer(should_stop)

    if upload.media_type == JSON and len(upload.body) <= SMALL_BODY:
        task = prepare(upload, schema, settings)
        run = running.on_loop_if_quick if task.has_short_steps else running.in_thread
        return Response(await run(request, task.answer), media_type=JSON)
    return Response(await running.in_thread(request, prepare_and_answer), media_type=JSON)
