"""The field that holds a table in JSON. It is read straight into arrays, and its schema only describes it."""

from collections.abc import Mapping
from math import nan
from typing import Any, Literal

from pydantic import ConfigDict, Field, PlainValidator, ValidationInfo, create_model

from markova.model.layouts import NUMBERS, Column
from markova.options import LabelOption, Options
from markova_service.json import read_table
from markova_service.layouts import Layout

_CELLS: dict[str, Any] = {
    **dict.fromkeys(NUMBERS, float),
    "observation": LabelOption | list[float],
    "flag": bool,
    "time": float | str,
}


class _WithMeasures(Options):
    model_config = ConfigDict(extra="allow")


def table_validator(layout: Layout, columns: Mapping[str, Column], row_name: str, about_row: str) -> PlainValidator:
    """The validator of a list of rows or an object of columns. Its context is the settings."""
    in_row, in_columns = dict[str, Any](), dict[str, Any]()
    for name, column in columns.items():
        cell: Any = _CELLS.get(column.kind, LabelOption)
        cell = cell | Literal[column.infinity] if column.infinity else cell
        if column.required:
            in_row[name], in_columns[name] = cell, list[cell]
        else:
            default = None if column.default is nan else column.default
            in_row[name] = cell | None, Field(default, description=column.description)
            in_columns[name] = list[cell | None] | None, None
    about = f"The fields of `{row_name}` as lists of one length, which are smaller and faster than rows."
    base = _WithMeasures if layout.subject == "model" else Options
    row: Any = create_model(row_name, __base__=base, __doc__=about_row, **in_row)
    by_column = create_model(f"{row_name}Columns", __base__=base, __doc__=about, **in_columns)

    def read(given: Any, info: ValidationInfo) -> dict[str, Any]:
        measures = [name for field in ("measures", "measure_rates") for name in info.data.get(field, ())]
        settings: Any = info.context
        return read_table(given, layout.with_measures(measures) if measures else layout, settings)

    return PlainValidator(read, json_schema_input_type=list[row] | by_column)
