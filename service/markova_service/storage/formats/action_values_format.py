"""What a stored policy keeps to give its actions' values: a table of them, or its model and its states' values."""

from typing import Any

import numpy as np

from markova import Declared, Records
from markova.planning import SolveOptions
from markova.policies.listed import count_of
from markova.solving.action_values import ActionValues, Lookahead, QTable
from markova_service.storage.formats import archives, model_format, records_format

FORMAT = 1
OVERHEAD_BYTES = 2**12


def encode(values: ActionValues) -> bytes:
    if isinstance(values, Lookahead):
        header: dict[str, Any] = {"format": 1, "kind": "lookahead", "error_bound": values.error_bound}
        header["options"] = values.options.model_dump(exclude_defaults=True)
        arrays: archives.Arrays = {
            "model": np.frombuffer(model_format.encode(values.model), np.uint8),
            "values": values.next_values,
        }
        return archives.pack(header, arrays | ({} if values.gains is None else {"gains": values.gains}))
    actions = values.actions
    spaces, arrays = (
        records_format.encode(actions=actions) if isinstance(actions, Records) else ({}, {"actions": actions})
    )
    action = values.action.astype(np.min_scalar_type(count_of(actions)))
    arrays |= {"first_pair": values.first_pair, "action": action, "values": values.values}
    return archives.pack({"format": 1, "kind": "table", "spaces": spaces, "minimise": bool(values.minimise)}, arrays)


def decode(data: bytes) -> tuple[ActionValues, int]:
    """The action values, and the bytes that they take in memory."""
    header, arrays = archives.unpack(data, FORMAT)
    size = len(data) + OVERHEAD_BYTES
    if header["kind"] == "lookahead":
        model = model_format.decode(arrays["model"].tobytes())
        options = SolveOptions.model_validate(header["options"])
        values = Lookahead(model, options, arrays["values"], arrays.get("gains"), header["error_bound"])
        return values, size + 3 * (model.kept_bytes if isinstance(model, Declared) else 24 * model.n_pairs + len(data))
    found: dict[str, Any] = arrays | records_format.decode(header["spaces"], arrays)
    return QTable(found["first_pair"], found["action"], found["actions"], found["values"], header["minimise"]), size
