"""How a request names a stored policy, to save one or to use one."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from markova.errors import Fault, Faults, InvalidInput, Path, quote
from markova.options import Options

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
POLICY_FIELDS = ("policy", "policy_by_stage", "policy_rule")


def check_name(name: str) -> str:
    if NAME.fullmatch(name):
        return name
    rule = "Use up to 200 of A-Z, a-z, 0-9, '.', '_' and '-', starting with a letter or a digit, as in 'pump-7'."
    raise InvalidInput(Fault((), f"{quote(name)} cannot be a policy's name, which is part of its address. {rule}"))


Name = Annotated[str, AfterValidator(check_name), Field(json_schema_extra={"pattern": f"^{NAME.pattern}$"})]
VersionNumber = Annotated[int, Field(ge=1, lt=2**63)]


class Saved(Options):
    """The version that `save_as` made."""

    name: str
    version: int


class SavesPolicy(Options):
    save_as: Name | None = None
    """Stores the policy as this name's next version. A run that does not converge or succeed stores nothing."""


class NamesPolicy(Options):
    """The fields that name a stored policy. Among a request's bases, it comes before the options with a `policy`."""

    policy_name: Name | None = None
    """A stored policy, in place of `policy`."""
    policy_version: VersionNumber | None = None
    """The version of `policy_name`. The default is the latest when the request arrives."""

    def _find_conflicts(self, faults: Faults) -> None:
        if self.policy_name is None:
            if self.policy_version is not None:
                faults.add(("policy_version",), "policy_version needs a policy_name.")
            super()._find_conflicts(faults)  # type: ignore[misc]
        elif given := [field for field in POLICY_FIELDS if getattr(self, field, None) is not None]:
            faults.add(("policy_name",), f"Give either policy_name or {given[0]}, not both.")
        else:
            # The other options are checked as they would be beside any policy.
            staged = getattr(self, "final_values", None) is not None and getattr(self, "stages", None) == 0
            policy = {"policy_by_stage": ["uniform"]} if staged else {"policy": "uniform"}
            stand_in = self.model_copy(update={**policy, "policy_name": None, "policy_version": None})
            try:
                stand_in._find_conflicts(found := Faults())
                found.raise_any()
            except InvalidInput as error:
                faults.add_each(error.faults, lambda fault: replace(fault, path=to_name(fault.path)))


def to_name(path: Path) -> Path:
    """Moves the path of a fault in a stored policy to where the request names it."""
    return ("policy_name",) if path and path[0] in POLICY_FIELDS else path
