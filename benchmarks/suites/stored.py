"""The families at other sizes, stored and solved over HTTP, against QuantEcon in its own process."""

import io
import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq

from benchmarks import families
from benchmarks.calls import Call
from benchmarks.harness import best_time, row, table
from benchmarks.planners import QUANTECON, mean_row, race, task_of
from benchmarks.suites.http import PARQUET
from benchmarks.survey.shapes import table_of
from tests.server import Server, serving

SIZES = {
    "garnet": lambda: families.garnet(70_000, seed=7),
    "dense": lambda: families.dense(430, 45, seed=7),
    "maze": lambda: families.maze(240, seed=7),
    "tandem": lambda: families.tandem(230),
    "inventory": lambda: families.inventory(900, 130, 24),
    "savings": lambda: families.savings(360, 8),
    "replacement, shuffled": lambda: families.shuffled(families.replacement(150_000), seed=7),
    "epidemic": lambda: families.epidemic(6500),
}


def run() -> None:
    table("Stored families over HTTP, to 1e-6: seconds", "Model", "Best peer", "Peer", "Markova", "Ratio")
    with serving() as server:
        mean_row(3, [_compare(server, name, make()) for name, make in SIZES.items()])


def _compare(server: Server, name: str, family: families.Model) -> float:
    pq.write_table(table_of(family), sink := io.BytesIO())
    with closing(Call(server, "/v1/models", sink.getvalue(), PARQUET)) as store:
        request = {"model": {"id": json.loads(store())["id"]}, "discount": family.discount, "tolerance": 1e-6}
    with closing(Call(server, "/v1/solve", json.dumps(request).encode())) as solve:
        solve()
        seconds, body = best_time(solve, repeats=10, patience=1)
    result = json.loads(body)
    answer = SimpleNamespace(status=result["status"], values=np.array(result["values"]))
    peer = race([QUANTECON], task_of(family), answer, seconds)
    row(name, peer.method, peer.time(), seconds, peer.ratio(peer.seconds / seconds))
    return peer.seconds / seconds
