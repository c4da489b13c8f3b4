"""A policy as it is stored, described and exported."""

from dataclasses import fields as fields_of
from typing import Any

from markova.learning import DeclaredLearnedPolicy, LearnedPolicy
from markova.policies import ListedPolicy, SpacePolicy, TablePolicy
from markova.policies.listed import Rows
from markova.simulators.declared.rules import RulePolicy
from markova_service.storage.formats import archives, records_format

FORMAT = 3  # each is stored in the earliest that holds it, for workers not yet upgraded
_MIXTURES = ("mixed_slot", "mixed_action", "mixed_probability")
# The memory that a state's label and its place in the index take, and what even the smallest policy does
STATE_BYTES, OVERHEAD_BYTES = 150, 2**12
DECLARATION_BYTES = 2**19  # with its machine code

StoredPolicy = TablePolicy | SpacePolicy | LearnedPolicy | RulePolicy


def encode(policy: StoredPolicy) -> bytes:
    if isinstance(policy, RulePolicy):
        rule = {"declaration": policy.declaration, "formulas": policy.formulas, "horizon": policy.horizon}
        return archives.pack({"format": 3, "kind": "rule", **rule}, {})
    if isinstance(policy, LearnedPolicy):
        header = {"format": 2 if isinstance(policy, DeclaredLearnedPolicy) else 1, "kind": "function", **_form(policy)}
        return archives.pack(header, {"parameters": policy.parameters})
    if isinstance(policy, SpacePolicy):
        spaces, arrays = records_format.encode(states=policy.states, actions=policy.actions)
        header = {"format": 2, "kind": "space", "spaces": spaces}
    else:
        header, arrays = {"format": 1, "kind": "table", "states": policy.states, "actions": policy.actions}, {}
    if policy.mixtures:
        header, arrays = header | {"format": 3}, arrays | dict(zip(_MIXTURES, policy.mixtures, strict=True))
    return archives.pack(header | {"horizon": policy.horizon}, arrays | {"choice": policy.choice})


def decode(data: bytes) -> tuple[StoredPolicy, int]:
    """The policy, and the bytes that it takes in memory."""
    header, arrays = archives.unpack(data, FORMAT)
    mixtures = Rows(*(arrays[name] for name in _MIXTURES)) if _MIXTURES[0] in arrays else None
    size = sum(array.nbytes for array in arrays.values()) + OVERHEAD_BYTES
    if header["kind"] == "space":
        found = records_format.decode(header["spaces"], arrays)
        policy = SpacePolicy(found["states"], found["actions"], arrays["choice"], header["horizon"], mixtures)
        return policy, size + found["states"].space.kept_bytes
    if header["kind"] == "table":
        table = TablePolicy(header["states"], header["actions"], arrays["choice"], header["horizon"], mixtures)
        return table, size + STATE_BYTES * len(table.states)
    if header["kind"] == "rule":
        return RulePolicy(header["declaration"], header["formulas"], header["horizon"]), DECLARATION_BYTES
    fields = header["approximation"], header["dimensions"], header["actions"], arrays["parameters"]
    if "declaration" in header:
        declared = DeclaredLearnedPolicy(*fields, header["declaration"], unit=header.get("unit"))
        return declared, 2 * size + DECLARATION_BYTES
    return LearnedPolicy(*fields, unit=header.get("unit")), 2 * size


def summary(policy: StoredPolicy) -> dict[str, Any]:
    if isinstance(policy, RulePolicy):
        return {"kind": "rule", "horizon": policy.horizon}
    if isinstance(policy, LearnedPolicy):
        return {"kind": "function", "dimensions": policy.dimensions, "has_q_values": policy.unit is not None}
    sizes = {"state_count": policy.choice.shape[1], "horizon": policy.horizon}
    return {"kind": "table", **sizes, "randomised": policy.mixtures is not None}


def export(policy: StoredPolicy) -> dict[str, Any]:
    if isinstance(policy, ListedPolicy):
        return policy.as_options()
    if isinstance(policy, RulePolicy):
        return {"policy_rule": policy.formulas}
    return {"function": _form(policy) | {"parameters": policy.parameters.tolist()}}


def _form(policy: LearnedPolicy) -> dict[str, Any]:
    return {field.name: getattr(policy, field.name) for field in fields_of(policy) if field.name != "parameters"}
