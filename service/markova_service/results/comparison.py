"""A comparison as a table, with a row for each of its rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from markova.types import Floats

_FIGURES = ("start_value", "error_bound", "loss", "nominal_start_value")
_OTHERS = ("suboptimal_state_count", "meets_constraints", "status")


class ComparisonTable(NamedTuple):
    rows: list[dict[str, Any]]  # as in JSON

    @classmethod
    def of(cls, result: bytes) -> Self:
        return cls(msgspec.json.decode(result)["rows"])

    def pieces(
        self,
        most_rows: int,
        labels: Callable[[Any, Any], Any],
        numbers: Callable[[Floats], Any],
        poll: Callable[[], object] | None,
    ) -> Iterator[Any]:
        """One piece, as of a `ResultTable`. The caller's names have a prefix, so that no two columns share one."""

        def figures(cells: list[Any]) -> Any:
            return numbers(np.array([np.nan if cell is None else float(cell) for cell in cells]))

        def plain(cells: list[Any]) -> Any:
            kinds = {type(cell) for cell in cells} - {type(None)}
            if kinds == {bool} or kinds <= {int, float}:
                return pa.array(cells) if float not in kinds and bool in kinds else figures(cells)
            texts = [
                cell if cell is None or type(cell) is str else msgspec.json.encode(cell).decode() for cell in cells
            ]
            return labels(pa.array(texts, pa.string()), None)

        columns = {f"scenario.{name}": plain(cells) for name, cells in self._within("scenario").items()}
        columns["policy"] = plain(self._cells("policy"))
        for names, convert in ((_FIGURES, figures), (_OTHERS, plain)):
            columns |= {name: convert(self._cells(name)) for name in names if any(name in row for row in self.rows)}
        for name, cells in self._within("measures").items():
            columns[f"measures.{name}"] = figures([cell and cell["value"] for cell in cells])
        columns |= {f"tuned.{name}": plain(cells) for name, cells in self._within("tuned").items()}
        for name, field in (("rule", "text"), ("problem", "detail")):
            if any(cells := [cell and cell[field] for cell in self._cells(name)]):
                columns[name] = plain(cells)
        yield pa.table(columns)

    def _cells(self, field: str) -> list[Any]:
        return [row.get(field) for row in self.rows]

    def _within(self, field: str) -> dict[str, list[Any]]:
        maps = [cell or {} for cell in self._cells(field)]
        return {name: [each.get(name) for each in maps] for name in {name: None for each in maps for name in each}}
