"""A job's table of states, actions and values, as it is stored."""

from typing import Any

from markova import Records
from markova.types import Floats
from markova_service.storage.formats import archives, records_format

FORMAT = 2  # the first has no randomised policies


def encode(
    states: Any, actions: Any, values: Floats | None, has_stages: bool, slots: Any = None, probabilities: Any = None
) -> bytes:
    given = {"states": states, "actions": actions, "values": values, "slots": slots, "probabilities": probabilities}
    spaces, positions = records_format.encode(**{name: x for name, x in given.items() if isinstance(x, Records)})
    arrays = {name: array for name, array in given.items() if name not in spaces and array is not None}
    header = {"format": 1 if slots is None else 2, "spaces": spaces, "has_stages": has_stages}
    return archives.pack(header, arrays | positions)


def decode(data: bytes) -> tuple[Any, Any, Floats | None, bool, Any, Any]:
    header, arrays = archives.unpack(data, FORMAT)
    found = arrays | records_format.decode(header["spaces"], arrays)
    values, slots, probabilities = map(arrays.get, ("values", "slots", "probabilities"))
    return found["states"], found["actions"], values, header["has_stages"], slots, probabilities
