"""A declared model one step at a time, for the kernels of simulators and learners.

A kernel that calls these functions is compiled once, and serves every model. A state is a contiguous float64 array of
coordinates in range, an action is its position, and `random` is anything with a compiled `uniform()`. Each function
returns `FAULT` where the model fails, and `Stepper.error` then says why.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba.extending import intrinsic

from markova.compiled import Function
from markova.declared.diagnosis import Witness
from markova.declared.graph import Reads, draws
from markova.declared.machine_code import CONTINUES, FAULT, SIGNATURE, TERMINAL, TERMINATED, MachineCode, step_roots
from markova.declared.parsing import Parsed
from markova.declared.rules import Rule
from markova.errors import InvalidInput
from markova.model.spaces import Space
from markova.types import Floats, Integers

__all__ = [
    "CONTINUES",
    "FAULT",
    "TERMINAL",
    "TERMINATED",
    "DeclaredStep",
    "Stepper",
    "allowed_actions",
    "follow",
    "is_allowed",
    "is_terminal",
    "start",
    "take",
]

_START, _TERMINAL, _ALLOWED, _TAKE, _FOLLOW, _NO_ACTION = range(1, 7)
_PADDING = 16  # floats, so that two threads never write to one cache line


class DeclaredStep(NamedTuple):
    """What one thread passes to the functions. Its addresses hold in this process only, so never store it."""

    start_at: int
    terminal_at: int
    allowed_at: int
    take_at: int
    follow_at: int
    n_actions: int
    start_draws: int
    step_draws: int
    shares: Floats
    results: Floats  # the reward, and then `Parsed.readings` or, after a fault, the draws
    record: Floats  # of the latest fault: the function, the action, the stage and the state


class Stepper:
    def __init__(self, parsed: Parsed, actions: Space, rule: Rule | None = None) -> None:
        self._parsed, self._actions, self._rule = parsed, actions, rule
        self._code = MachineCode(parsed, actions, rule.nodes if rule else ())
        self._start_draws, self._step_draws = draws(parsed.start or ()), draws(step_roots(parsed))

    def new(self) -> DeclaredStep:
        counts = len(self._start_draws), len(self._step_draws)
        shares, results, record = (
            np.zeros(size + 2 * _PADDING)[_PADDING:-_PADDING]
            for size in (max(counts), 1 + max(*counts, len(self._parsed.readings)), 3 + len(self._parsed.state))
        )
        weakref.finalize(results, id, self._code)  # which keeps the code for as long as the step is kept
        start_at, terminal_at, allowed_at, take_at, follow_at = self._code.addresses
        return DeclaredStep(
            start_at, terminal_at, allowed_at, take_at, follow_at, self._actions.count, *counts, shares, results, record
        )

    def error(self, step: DeclaredStep) -> InvalidInput:
        """The step's latest fault."""
        parsed, (function, action, stage), state = self._parsed, map(int, step.record[:3]), step.record[3:].tolist()
        drawn = dict(zip(self._start_draws if function == _START else self._step_draws, step.results[1:], strict=False))
        if function == _START:
            return Witness(parsed, drawn=drawn).in_start()
        roots = [parsed.allowed, *step_roots(parsed), *(self._rule.nodes if self._rule else ())]
        when = stage if any(root.reads & Reads.STAGE for root in roots) else None
        if function == _FOLLOW and self._rule:
            return self._rule.error(state, when)
        if function in (_TERMINAL, _NO_ACTION):
            witness = Witness(parsed, state, None, when)
            return witness.in_state() if function == _TERMINAL else witness.without_action()
        witness = Witness(parsed, state, self._actions.coordinates([action])[:, 0].tolist(), when, drawn)
        return witness.in_step() if function == _TAKE else witness.in_allowed()


def _inlined(function: Function) -> Function:
    """Compiled into its callers, and cached only with them, since they bring the type of `random`."""
    options = {"_nrt": False, "forceinline": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(Callable[[Function], Function], numba.njit(**options))(function)


@intrinsic  # type: ignore[untyped-decorator]
def _invoke(_: Any, address: Any, state: Any, action: Any, stage: Any, shares: Any, results: Any) -> Any:
    def generate(context: Any, b: Any, signature: Any, given: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, b, value).data if isinstance(kind, numba.types.Array) else value
            for kind, value in zip(signature.args[1:], given[1:], strict=True)
        ]
        return b.call(b.inttoptr(given[0], SIGNATURE.as_pointer()), arguments)

    floats = numba.float64[::1]
    return numba.int64(numba.int64, floats, numba.int64, numba.float64, floats, floats), generate


@_inlined
def _fail(step: DeclaredStep, function: int, state: Floats, action: int, stage: int) -> int:
    step.record[0], step.record[1], step.record[2] = function, action, stage
    for position in range(len(step.record) - 3):
        step.record[3 + position] = state[position]
    return FAULT


@_inlined
def _call(step: DeclaredStep, function: int, address: int, state: Floats, action: int, stage: int) -> int:
    result: int = _invoke(address, state, action, stage, step.shares, step.results)
    return _fail(step, function, state, action, stage) if result == FAULT else result


@_inlined
def start(step: DeclaredStep, state: Floats, random: Any) -> int:
    """Draws a start into `state`. Gives `CONTINUES` or `TERMINAL`."""
    for draw in range(step.start_draws):
        step.shares[draw] = random.uniform()
    return _call(step, _START, step.start_at, state, 0, 0)


@_inlined
def is_terminal(step: DeclaredStep, state: Floats) -> int:
    return _call(step, _TERMINAL, step.terminal_at, state, 0, 0)


@_inlined
def is_allowed(step: DeclaredStep, state: Floats, action: int, stage: int) -> int:
    return _call(step, _ALLOWED, step.allowed_at, state, action, stage)


@_inlined
def allowed_actions(step: DeclaredStep, state: Floats, stage: int, actions: Integers) -> int:
    """Writes those of a state that is not terminal into `actions`, and gives their number. None is a fault."""
    count = 0
    for action in range(step.n_actions):
        allowed = is_allowed(step, state, action, stage)
        if allowed == FAULT:
            return FAULT
        actions[count] = action
        count += allowed
    return count if count else _fail(step, _NO_ACTION, state, 0, stage)


@_inlined
def follow(step: DeclaredStep, state: Floats, stage: int) -> int:
    """The action of the stepper's rule. One that is not allowed is a fault."""
    action = _call(step, _FOLLOW, step.follow_at, state, 0, stage)
    if action == FAULT or is_allowed(step, state, action, stage) != 1:
        return _fail(step, _FOLLOW, state, 0, stage)
    return action


@_inlined
def take(step: DeclaredStep, state: Floats, action: int, stage: int, random: Any) -> tuple[float, int]:
    """Takes an allowed action, and moves `state` on unless the outcome is `TERMINATED` or a fault.

    Gives the reward (a cost is negative) and `CONTINUES`, `TERMINATED` or `TERMINAL`. Every step uses as many random
    numbers, so policies can be compared on common ones.
    """
    for draw in range(step.step_draws):
        step.shares[draw] = random.uniform()
    ending = _call(step, _TAKE, step.take_at, state, action, stage)
    return step.results[0], ending
