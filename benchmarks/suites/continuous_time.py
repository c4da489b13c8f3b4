"""A tandem queue in continuous time, against Storm's sound long-run average."""

import markova
from benchmarks.harness import best_time, row, table
from benchmarks.planners import CUTOFF, STORM, mean_row, race

STORM_SECONDS = 15  # after which it is stopped
ROOMS = (30, 100, 200)


def tandem(room):
    """Two servers in series, each of which runs slow or fast at a price. The first stops while the second is full."""
    return {
        "constants": {"room": room, "speeds": [2, 3.5]},
        "state": {"first": {"max": "room"}, "second": {"max": "room"}},
        "action": {"fast": {"max": 1, "size": 2}},
        "events": {
            "arrives": {"rate": "2.8 * (first < room)", "next": {"first": "first + 1"}},
            "moves_on": {
                "rate": "speeds[fast[0]] * (first > 0 and second < room)",
                "next": {"first": "first - 1", "second": "second + 1"},
            },
            "leaves": {"rate": "speeds[fast[1]] * (second > 0)", "next": {"second": "second - 1"}},
        },
        "cost_rate": "(first + 1.5 * second) / 10 + 3 * sum(fast)",
    }


def run() -> None:
    markova.warm_up()
    headers = ("States", "Storm's best", "Storm", "Markova", "Declaring and listing", "Ratio")
    table("A tandem queue in continuous time, on average: seconds", *headers)
    mean_row(4, [_compare(room) for room in ROOMS])


def _compare(room: int) -> float:
    """Both start from the listed model. Markova's time includes its uniformisation, and Storm's does not."""
    listing, model = best_time(lambda: markova.declare(tandem(room)).listed(), repeats=3)
    seconds, solution = best_time(lambda: markova.solve(model, average=True, tolerance=1e-6), repeats=3)
    task = {
        "shape": (model.n_pairs, model.n_states),
        "state": model.state,
        "first": model.first_outcome,
        "successor": model.next_state,
        "probability": model.probability,
        "exit_rate": model.exit_rate,
        "cost_rate": model.signed(model.reward_rate),
    }
    peer = race([STORM], task, solution, STORM_SECONDS / CUTOFF)
    ratio = peer.seconds / seconds
    row(f"{model.n_states:,}", peer.method.removeprefix("storm, "), peer.time(), seconds, listing, peer.ratio(ratio))
    return ratio
