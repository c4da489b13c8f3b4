"""An experiment in a simulator that replays a log, and how many passes it makes where the caller leaves that open."""

import math
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova.learning.experiments.experiment import Experiment, configure
from markova.learning.logs import Log, LogResult
from markova.learning.logs.mappings import logged_states
from markova.learning.logs.variables import with_columns
from markova.learning.loop.memory import Arrays
from markova.learning.methods import METHODS
from markova.learning.model_based.review import review
from markova.learning.options import LogOptions
from markova.learning.robbins_monro import USUAL_HORIZON, StepSize
from markova.learning.sources.log import ReplayedLog
from markova.types import Floats

# With a stretch of two horizons H, N passes leave at most (1 + N/2H)^−2 of a table's first error: 0.04% after 100H.
FIRST_PASSES_A_HORIZON, GROWTH = 25, 4
# Values have settled when that many times the passes change none by this share of the largest.
SETTLED = 0.01
# The numbers that all the passes of all the runs may touch, which takes a few seconds
MOST_WORK = 1_000_000_000
# The continuous states whose values are compared
COMPARED_STATES = 1000


class LogExperiment(Experiment):
    """An experiment on a log. By default it starts over with more passes until that no longer changes its values.

    It starts over because step sizes and the trace follow the budget. So the result is that of a fixed number of
    passes, which its `config` gives.
    """

    def __init__(self, log: Log, options: LogOptions) -> None:
        method = METHODS[options.method]
        self._log, self._source = log, ReplayedLog(log, method, options)
        if isinstance(options.initial_values, dict) and not log.continuous:
            logged_states(log.states, list(options.initial_values), "initial_values", keyed=True)
        self._given, self._attempts = options, [options.passes or 1]
        is_plain_mean = not (options.generalises or method.bootstraps)
        self._settles = not (method.batch or is_plain_mean or options.passes or options.step_size)
        if self._settles:
            horizon = _horizon(log, options.discount)
            a_pass = log.n_steps * options.runs * configure(self._source, options.as_simulation(log.n_steps)).step_cost
            self._attempts = _attempts(round(FIRST_PASSES_A_HORIZON * horizon), max(1, MOST_WORK // a_pass))
            # A trace multiplies the step, so with one, steps must not stay near 1 for long.
            step = StepSize(power=0.5) if options.lambda_ else StepSize(power=1, stretch=round(2 * horizon, 2))
            seed = secrets.randbits(32) if options.seed is None else options.seed
            self._given = options.model_copy(update={"seed": seed, "step_size": None if options.generalises else step})
        self._begin(self._attempts[0], np.empty(0))

    def _begin(self, passes: int, earlier_values: Floats) -> None:
        self._passes, self._earlier_values = passes, earlier_values
        self._given = self._given.model_copy(update={"passes": passes})
        super().__init__(self._source, self._given.as_simulation(self._log.n_steps))

    @property
    def config(self) -> dict[str, Any]:
        """The options, which leave the passes and the step size open if the caller did."""
        config, left_open = self._given.config_after(self._config.options), ("passes", "step_size") * self._settles
        return {name: value for name, value in config.items() if name not in left_open}

    @property
    def progress(self) -> float:
        made = sum(passes for passes in self._attempts if passes < self._passes) + self._passes * super().progress
        return 1.0 if self.done else made / sum(self._attempts)

    @property
    def independent_runs(self) -> int:
        return 1 if self._settles else super().independent_runs  # the first run decides whether all start over

    def advance(self, chunks: float = 1.0) -> None:
        super().advance(chunks)
        later = [passes for passes in self._attempts if passes > self._passes]
        if later and self.done and not self._change() <= SETTLED:
            self._begin(later[0], self._values())

    def checkpoint(self) -> Arrays:
        return super().checkpoint() | {"passes": np.array(self._passes), "earlier_values": self._earlier_values}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        if self._settles:
            self._begin(int(checkpoint["passes"]), np.array(checkpoint["earlier_values"]))
        super().restore(checkpoint)

    def result(self) -> LogResult:
        result = LogResult.of(self._log, **vars(super().result()))
        result.config = self._given.config_after(self._config.options)
        if self.done and (change := self._change()) > SETTLED:
            result.warn(
                f"The values have not settled within the default limit on work: they differ by {change:.1%} of the "
                f"largest between {self._attempts[-2]:,} passes and {self._passes:,}. Give more passes, or use a "
                "method that fits the whole log at once."
            )
        if result.values is not None:
            result.values[self._source.unknown] = np.nan
            review(result, self._log, self._given.discount, self._source.unknown & self._config.method.bootstraps)
        return with_columns(result, self._log)

    def _values(self) -> Floats:
        run, states = self._runs[0], self._log.states
        if self._log.continuous:
            return run.tester.values_at(states[:: 1 + len(states) // COMPARED_STATES].copy())
        return run.learned().values.copy()

    def _change(self) -> float:
        """The largest change of a value since the attempt before, as a share of the largest value, or NaN."""
        if not len(self._earlier_values):
            return math.nan
        values = self._values()
        return float(abs(values - self._earlier_values).max() / (abs(values).max() or 1.0))


def _attempts(first: int, most: int) -> list[int]:
    """The passes of each attempt, which add up to at most `most`. The last takes what the others leave."""
    attempts, passes = list[int](), min(first, most // (1 + GROWTH))
    while passes and sum(attempts) + (1 + GROWTH) * passes <= most:
        attempts.append(passes)
        passes *= GROWTH
    return [*attempts, most - sum(attempts)]


def _horizon(log: Log, discount: float) -> float:
    """The effective horizon: the steps ahead that count, before the discount or an ending stops them."""
    endings = int(log.terminated.sum())
    to_an_ending = max(USUAL_HORIZON, log.n_steps / endings) if endings else math.inf
    horizon = min(1 / (1 - discount) if discount < 1 else math.inf, to_an_ending)
    return min(horizon, 10_000) if horizon < math.inf else USUAL_HORIZON
