"""The functions and distributions that a formula may call. Each takes the graph and its arguments' values."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate

from markova.declared.distributions import CONTINUOUS, Distribution
from markova.declared.graph import LARGEST, FormulaError, Graph, Node
from markova.declared.values import Value, every, items, known_integer, number, pick, truth
from markova.model.unchecked import SUM_TOLERANCE

# These bound the time that one draw takes.
LARGEST_COUNT = 10**8
LARGEST_SPREAD = 10**4
_BEYOND_ANY_COUNT = 2.0**30


def _numbers(graph: Graph, values: Value) -> list[Node]:
    return [number(item) for item in items(graph, values)]


def _extreme(op: str) -> Callable[..., Value]:
    def extreme(graph: Graph, values: Value, *others: Value) -> Value:
        numbers = _numbers(graph, [values, *others] if others else values)
        return reduce(partial(graph.apply, op), numbers) if numbers else graph.failure(f"An empty list has no {op}.")

    return extreme


def _of_one(op: str) -> Callable[..., Value]:
    return lambda graph, x: graph.apply(op, number(x))


def _sum(graph: Graph, values: Value, start: Value | None = None) -> Node:
    first = graph.constant(0) if start is None else number(start)
    return reduce(partial(graph.apply, "add"), _numbers(graph, values), first)


def _range(graph: Graph, start: Value, stop: Value | None = None, step: Value | None = None) -> Value:
    given = [known_integer(graph, end, "A range") for end in (start, stop, step) if end is not None]
    if given[2:] == [0]:
        raise FormulaError("A range's step must not be 0.")
    graph.spend(len(range(*given)))
    return [graph.constant(item) for item in range(*given)]


def _round(graph: Graph, x: Value, digits: Value | None = None) -> Value:
    x = number(x)
    if digits is None:
        return graph.apply("round", x)
    places = known_integer(graph, digits, "The number of digits")
    if abs(places) > 15:
        raise FormulaError("The number of digits must be from -15 to 15.")
    scale = graph.constant(10 ** abs(places))
    if places < 0:
        return graph.apply("multiply", graph.apply("round", graph.apply("divide", x, scale)), scale)
    return x if x.kind == "whole" else graph.apply("round_to", x, scale)


def _clip(graph: Graph, x: Value, low: Value, high: Value) -> Value:
    return graph.apply("min", graph.apply("max", number(x), number(low)), number(high))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "min": _extreme("min"),
    "max": _extreme("max"),
    "sum": _sum,
    "len": lambda graph, values: graph.constant(len(values if isinstance(values, list) else items(graph, values))),
    "any": lambda graph, values: every(graph, (truth(graph, v) for v in items(graph, values)), one_is_enough=True),
    "all": lambda graph, values: every(graph, (truth(graph, v) for v in items(graph, values))),
    "range": _range,
    "clip": _clip,
    "round": _round,
    **{op: _of_one(op) for op in ("abs", "floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tanh")},
}


def _argument(graph: Graph, name: str, x: Value, most: float = LARGEST["real"], *, whole: bool = False) -> Node:
    """An argument that must not be negative."""
    span = "0 or more" if most == LARGEST["real"] else f"from 0 to {most:,}"
    message = f"The {name} is {{}}, and must be {'a whole number ' * whole}{span}."
    return graph.within(number(x), 0, most, message, whole=whole)


def _chance(graph: Graph, p: Value) -> Node:
    return _argument(graph, "probability", p, 1)


def _chances(graph: Graph, probabilities: Value) -> list[Node]:
    chances = [_chance(graph, p) for p in items(graph, probabilities)]
    if not chances:
        raise FormulaError("There must be at least one probability.")
    margin = SUM_TOLERANCE * (1 + 1e-9)
    total = graph.within(_sum(graph, list(chances)), 1 - margin, 1 + margin, "The probabilities sum to {}, not 1.")
    return [graph.choose(total, chances[0], chances[0]), *chances[1:]]  # a fault in the total reaches the draw


def _ordered(graph: Graph, low: Node, high: Node) -> list[Node]:
    return [graph.require(low, graph.apply("at_most", low, high), "The low end, {}, is above the high end."), high]


def _bernoulli(graph: Graph, p: Value) -> Value:
    return graph.draw(Distribution("bernoulli"), [_chance(graph, p)], "whole", 0, 1)


def _binomial(graph: Graph, n: Value, p: Value) -> Node:
    trials = _argument(graph, "number of trials", n, LARGEST_COUNT, whole=True)
    return graph.draw(Distribution("binomial"), [trials, _chance(graph, p)], "whole", 0, trials.high)


def _by_mean(name: str, most: int) -> Callable[..., Value]:
    def count(graph: Graph, mean: Value) -> Value:
        return graph.draw(Distribution(name), [_argument(graph, "mean", mean, most)], "whole", 0, _BEYOND_ANY_COUNT)

    return count


def _negative_binomial(graph: Graph, mean: Value, std: Value) -> Value:
    mean, std = _argument(graph, "mean", mean, LARGEST_COUNT), _argument(graph, "std", std, LARGEST_SPREAD)
    variance = graph.apply("multiply", std, std)
    least, most = (graph.apply("multiply", mean, graph.constant(times)) for times in (1 - 1e-12, LARGEST_SPREAD))
    fits = every(graph, [graph.apply("at_most", least, variance), graph.apply("at_most", variance, most)])
    std = graph.require(
        std, fits, f"The std is {{}}, and its square must be from 1 to {LARGEST_SPREAD:,} times the mean."
    )
    return graph.draw(Distribution("negative_binomial"), [mean, std], "whole", 0, _BEYOND_ANY_COUNT)


def _uniform_integer(graph: Graph, low: Value, high: Value) -> Node:
    most, message = LARGEST["whole"], "An end is {}, and must be a whole number."
    ends = _ordered(graph, *(graph.within(number(end), -most, most, message, whole=True) for end in (low, high)))
    return graph.draw(Distribution("uniform_integer"), ends, "whole", ends[0].low, max(ends[1].high, ends[0].low))


def _choice(graph: Graph, values: Value, probabilities: Value | None = None) -> Value:
    options = items(graph, values)
    if not options:
        return graph.failure("There is nothing to choose from.")
    if probabilities is None:
        return pick(graph, _uniform_integer(graph, graph.constant(0), graph.constant(len(options) - 1)), options)
    chances = _chances(graph, probabilities)
    if len(chances) != len(options):
        raise FormulaError(f"There are {len(options)} values and {len(chances)} probabilities. Give one for each.")
    return pick(graph, graph.draw(Distribution("categorical"), chances, "whole", 0, len(options) - 1), options)


def _multinomial(graph: Graph, n: Value, probabilities: Value) -> Value:
    """Each count is binomial, given those before it."""
    left = _argument(graph, "number of trials", n, LARGEST_COUNT, whole=True)
    chances, zero = _chances(graph, probabilities), graph.constant(0)
    from_here = list(accumulate(reversed(chances), partial(graph.apply, "add")))[::-1]
    counts: list[Value] = []
    for chance, rest in zip(chances[:-1], from_here, strict=False):
        count = _binomial(graph, left, graph.choose(rest, graph.apply("divide", chance, rest), zero))
        counts.append(count)
        left = graph.apply("max", graph.apply("subtract", left, count), zero)
    return [*counts, graph.choose(from_here[0], left, left)]


def continuous(name: str, *, rounded: bool) -> Callable[..., Value]:
    def draw(graph: Graph, arguments: list[Node], low: float, high: float = math.inf) -> Value:
        if rounded:
            low, high = (end if math.isinf(end) else float(round(end)) for end in (low, high))
        return graph.draw(Distribution(name, rounded), arguments, "whole" if rounded else "real", low, high)

    def uniform(graph: Graph, low: Value, high: Value) -> Value:
        message = "An end is {}, and must be within ±1e300."
        ends = _ordered(graph, *(graph.within(number(end), -1e300, 1e300, message) for end in (low, high)))
        return draw(graph, ends, ends[0].low, max(ends[1].high, ends[0].low))

    def exponential(graph: Graph, mean: Value) -> Value:
        return draw(graph, [_argument(graph, "mean", mean)], 0)

    def by_moments(graph: Graph, mean: Value, std: Value) -> Value:
        mean, std = number(mean), _argument(graph, "std", std)
        if name == "normal":
            return draw(graph, [mean, std], -math.inf)
        mean = _argument(graph, "mean", mean)
        possible = every(graph, [truth(graph, mean), graph.apply("equal", std, graph.constant(0))], one_is_enough=True)
        return draw(graph, [graph.require(mean, possible, "The mean is {}, and must be above 0."), std], 0)

    return uniform if name == "uniform" else exponential if name == "exponential" else by_moments


DISTRIBUTIONS: dict[str, Callable[..., Value]] = {
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "poisson": _by_mean("poisson", LARGEST_COUNT),
    "geometric": _by_mean("geometric", LARGEST_SPREAD),
    "negative_binomial": _negative_binomial,
    "uniform_integer": _uniform_integer,
    "choice": _choice,
    "multinomial": _multinomial,
    **{name: continuous(name, rounded=False) for name in CONTINUOUS},
}
