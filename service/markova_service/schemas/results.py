"""Describes what `json.write` makes of a library's result, so that its fields are declared only there."""

import ast
import inspect
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import Field, create_model

from markova.options import LabelOption, Options
from markova.planning.listings import BY_STATE
from markova.planning.solution import Actions, ActionsByStage, OneOrByStage, States, Taken, ValuesByStage
from markova.types import Flags, Floats, Integers, Labels

Number = float | Literal["Infinity", "-Infinity"]
Action = LabelOption | None
Columns = dict[str, list[Any]]  # a list for each variable
IgnoredColumns = Annotated[
    list[str] | None,
    Field(description="The file's columns that were not read, if any.", exclude_if=lambda names: not names),
]
IGNORED_COLUMNS = IgnoredColumns, None

_USUAL: dict[Any, Any] = {
    Flags: list[bool],
    Integers: list[int],
    Floats: list[Number | None],
    Labels: list[LabelOption],
    OneOrByStage: Number | list[Number],
    **dict.fromkeys([States, Taken], list[LabelOption] | Columns),
    Actions: list[Action] | Columns,
    **dict.fromkeys([ValuesByStage, list[Floats]], list[list[Number | None]]),
    **dict.fromkeys([ActionsByStage, list[Actions]], list[list[Action] | Columns]),
}


def described(
    result: Any,
    written_as: dict[Any, Any],
    name: str = "",
    required: Sequence[str] = (),
    without: Sequence[str] = (),
    **more: Any,
) -> Any:
    """A schema for a dataclass and those within it. `more` adds fields or replaces them, as a type and a `Field`.

    `written_as` gives what each of the library's types becomes, or None if such a field is left out. The
    schemas within are added to it, so that results which share a dataclass share its schema.
    """
    known = _USUAL | written_as

    def written_form(kind: Any) -> Any:
        if kind not in known and is_dataclass(kind):
            known[kind] = written_as[kind] = describe(kind, "", {})
        elif kind not in known and (container := get_origin(kind)) in (list, dict):
            return container[*map(written_form, get_args(kind))]
        return known.get(kind, kind)

    def describe(dataclass: Any, name: str, more: dict[str, Any]) -> Any:
        own, descriptions = dict[str, Any](), _descriptions(dataclass)
        for field in fields(dataclass):
            kind, *optional = get_args(field.type) if get_origin(field.type) in (Union, UnionType) else [field.type]
            if (written := written_form(kind)) is not None and not (dataclass is result and field.name in without):
                may_be_absent = optional == [NoneType] and not (dataclass is result and field.name in required)
                may_be_absent |= dataclass is result and field.name in BY_STATE  # as they are beyond 100,000 states
                annotation, default = (written | None, None) if may_be_absent else (written, ...)
                own[field.name] = annotation, Field(default, description=descriptions.get(field.name))
        has_docstring = not dataclass.__doc__.startswith(f"{dataclass.__name__}(")
        about = dataclass.__doc__ if has_docstring else None
        return create_model(name or dataclass.__name__, __base__=Options, __doc__=about, **own | more)

    return describe(result, name, more)


def _descriptions(dataclass: type) -> dict[str, str]:
    """The string below each field, as pydantic reads those of options."""
    found = {}
    for each in filter(is_dataclass, dataclass.__mro__):
        definition: Any = ast.parse(inspect.getsource(each)).body[0]
        for field, below in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[ast.unparse(field.target)] = inspect.cleandoc(ast.literal_eval(below.value))
    return found
