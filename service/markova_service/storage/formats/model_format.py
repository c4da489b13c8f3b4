"""A model as it is stored."""

from typing import Any

from markova import Declared, Model, declare
from markova.model import Measure, Space, Spaces
from markova.model.mdp import Formulas, ImpossibleOutcomes
from markova.simulators import BUILTINS, Environment, Grid
from markova.simulators.templates.template import parameters_of
from markova_service.storage.formats import archives

FORMAT = 4

ARRAYS = ("states", "actions", "first_pair", "action", "mean_reward", "first_outcome", "next_state", "probability")
OPTIONAL = ("reward", "noise_std", "terminated", "start", "terminal_values")
FURTHER = ("duration", "exit_rate", "reward_rate", "count", "probability_low", "probability_high")
NOTES = ("warnings", "ignored_columns")


def encode(model: Model | Declared) -> bytes:
    if template := parameters_of(model):
        figures = template.model_dump(exclude_unset=True)
        return archives.pack({"format": 1, "template": template.name, "figures": figures}, {})
    if isinstance(model, Declared):
        return archives.pack({"format": 3, "declaration": model.declaration.model_dump(exclude_unset=True)}, {})
    header: dict[str, Any] = {
        "format": 1 if model.terminal_values is None else 2,  # the earliest that holds it, for workers not yet upgraded
        **{name: notes for name in NOTES if (notes := getattr(model, name))},
        "minimise": bool(model.minimise),
        "reward_slack": float(model.reward_slack),
    }
    if model.spaces:
        header |= {"format": 3, "spaces": [space.description() for space in model.spaces]}
    arrays = {name: array for name in (*ARRAYS, *OPTIONAL) if (array := getattr(model, name)) is not None}
    further = {name: array for name, array in _further_arrays(model).items() if array is not None}
    if further or model.formulas:
        slacks = {name: float(measure.slack) for name, measure in model.measures.items()}
        header |= {"format": 4, "measures": slacks, "formulas": model.formulas}
    if isinstance(model, Environment):
        grid = model.grid and {"cells": model.grid.cells, "moves": list(model.grid.moves.items())}
        header["environment"] = {"time_limit": model.time_limit, "grid": grid}
    return archives.pack(header, arrays | further)


def _further_arrays(model: Model) -> dict[str, Any]:
    """A measure goes by its position, since its name may not suit a file in the archive."""
    arrays = {name: getattr(model, name) for name in FURTHER}
    for at, measure in enumerate(model.measures.values()):
        arrays |= {f"mean {at}": measure.mean, f"by_outcome {at}": measure.by_outcome, f"rate {at}": measure.rate}
    if (rows := model.impossible) is not None:
        arrays |= {f"impossible {name}": cells for name, cells in rows._asdict().items() if name != "measures"}
        arrays |= {f"impossible {at}": rows.measures[name] for at, name in enumerate(model.measures)}
    return arrays


def _further_fields(header: dict[str, Any], arrays: archives.Arrays) -> dict[str, Any]:
    """Takes what it reads out of `arrays`."""
    names, fields = header.get("measures", {}), dict[str, Any]()
    fields["measures"] = {
        name: Measure(
            arrays.pop(f"mean {at}"), arrays.pop(f"by_outcome {at}", None), slack, arrays.pop(f"rate {at}", None)
        )
        for at, (name, slack) in enumerate(names.items())
    }
    if "impossible pair" in arrays:
        rows: dict[str, Any] = {"measures": {name: arrays.pop(f"impossible {at}") for at, name in enumerate(names)}}
        rows |= {name: arrays.pop(f"impossible {name}") for name in ImpossibleOutcomes._fields if name != "measures"}
        fields["impossible"] = ImpossibleOutcomes(**rows)
    if header.get("formulas"):
        fields["formulas"] = Formulas(*header["formulas"])
    return fields


def decode(data: bytes) -> Model | Declared:
    header, arrays = archives.unpack(data, FORMAT)
    if "declaration" in header:
        return declare(header["declaration"])
    if "template" in header:
        return BUILTINS.build(header["template"], header["figures"])
    fields = _further_fields(header, arrays)
    fields |= dict.fromkeys(OPTIONAL) | arrays | {name: tuple(header.get(name, ())) for name in NOTES}
    fields["spaces"] = Spaces(*map(Space.from_description, header["spaces"])) if "spaces" in header else None
    model = Model(**fields, minimise=header["minimise"], reward_slack=header["reward_slack"])
    if "environment" not in header:
        return model
    time_limit, drawn = header["environment"]["time_limit"], header["environment"]["grid"]
    grid = drawn and Grid(tuple(drawn["cells"]), {action: (down, right) for action, (down, right) in drawn["moves"]})
    return Environment.of(model, time_limit=time_limit, grid=grid)
