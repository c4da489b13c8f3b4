"""A checked declaration, and all that can be derived from it."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

from markova.declared.declaration import Declaration
from markova.declared.diagnosis import Witness, formulas_of_step
from markova.declared.distributions import TooLarge
from markova.declared.event_listing import EventLister
from markova.declared.graph import Reads, draws
from markova.declared.likeness import moves_alike
from markova.declared.listing import Lister, require_discrete, valid_states
from markova.declared.machine_code import step_roots
from markova.declared.outcomes import too_large
from markova.declared.parsing import parse
from markova.declared.rules import Rule, of_the_state
from markova.declared.sizing import Size, measure
from markova.declared.stepping import Stepper
from markova.declared.syntax import nearest
from markova.errors import Fault, InvalidModel, Path, quote
from markova.limits import LIMITS
from markova.model.mdp import Model
from markova.model.spaces import Space
from markova.types import Flags, Floats, Indices, Integers

_CHECKED_WHOLE_UP_TO = 10**8  # operations, or about a tenth of a second
_KEPT_UP_TO = 2 * 10**6  # outcomes


def declare(declaration: Declaration | Mapping[str, Any]) -> "Declared":
    """Checks a declaration: at every outcome if it is small, and else at a sample. With stages, that is at stage 0."""
    return Declared(Declaration.model_validate(declaration))


def replaced_constants(known: Mapping[str, Any], constants: Mapping[str, Any]) -> dict[str, Any]:
    for name in constants:
        if name not in known:
            raise InvalidModel(Fault(("constants", name), f"There is no such constant. {nearest(name, known)}"))
    return {**known, **constants}


class Declared:
    """A declared model. States and actions are known by their positions in `states` and `actions`."""

    ignored_columns: tuple[str, ...] = ()  # as of a `Model`: it comes from no file

    def __init__(self, declaration: Declaration, like: "Declared | None" = None) -> None:
        """If it moves as `like` does, it uses any table that that one holds."""
        self.declaration = declaration
        self.parsed = parsed = parse(declaration)
        self.minimise = parsed.minimise
        self.uses_stage = any(root.reads & Reads.STAGE for root in (parsed.allowed, *step_roots(parsed)))
        self.is_timed = bool(parsed.timing)
        if self.is_timed:
            self.check_stage(None)
        self.actions = Space(parsed.action_variables)
        self._check_variables()
        every = Space(parsed.state_variables)
        roots = [*step_roots(parsed), *(parsed.start or ())]
        # In a variable or a draw
        self.continuous = every.continuous or not all(draw.detail.is_discrete for draw in draws(roots))
        self._small: Model | None = None
        self._table_alike = like._small if like and like._small and moves_alike(parsed, like.parsed) else None
        self.kept: dict[str, Any] | None = None  # see `keeping`
        self._lister: Lister | None = None
        # Unless they are `enumerable`, the states know nothing of `valid`.
        self.states, self.size = every, Size(None, self.actions.count, None, None, None)
        if parsed.start is not None and not draws(parsed.start) and (error := Witness(parsed).fault_of_start()):
            raise error
        try:
            lister = (EventLister if parsed.events else Lister)(parsed, valid_states(parsed), self.actions)
            self.size = measure(lister, 0 if self.uses_stage else None, discrete=not self.continuous)
            self._lister, self.states = lister, lister.states
        except InvalidModel as error:
            if not (every.continuous or isinstance(error, TooLarge)):
                raise
            self._obstacle = partial(type(error), *error.faults)
        self.enumerable = self._lister is not None
        if self._lister and not self.continuous:
            with suppress(TooLarge):
                _ = self._lister.start
        is_small = (self.size.listing_work or 0) <= _CHECKED_WHOLE_UP_TO and (self.size.outcomes or 0) <= _KEPT_UP_TO
        if self.size.can_be_listed and is_small:
            listed = self.listed(0)
            self._small = None if self.uses_stage else listed
            self.size = replace(self.size, pairs=listed.n_pairs, outcomes=listed.n_outcomes)

    def with_constants(self, constants: Mapping[str, Any]) -> "Declared":
        constants = replaced_constants(self.declaration.constants, constants)
        return Declared(self.declaration.model_copy(update={"constants": constants}), self)

    def keeping(self, like: "Declared | None" = None) -> Self:
        """A copy for several runs, which keeps its table and its staging unless they depend on the stage.

        If it moves as `like` does, only the amounts of that one's are worked out again.
        """
        other = copy(self)
        other.kept = None if self.uses_stage else {}
        if other.kept is not None and like and like.kept is not None and moves_alike(self.parsed, like.parsed):
            other._table_alike, other.kept["staging alike"] = like._small, like.kept.get("staging")
        return other

    @property
    def is_listed(self) -> bool:
        """Whether it holds its table."""
        return self._small is not None

    def require_solvable(self) -> None:
        """Refuses a model that is continuous, or past the limits on states and pairs."""
        pairs = self._enumerated().states.count * self.actions.count
        require_discrete([*step_roots(self.parsed), *(self.parsed.start or ())])
        if pairs > LIMITS.declared_pairs:
            sizes = f"{self.states.count:,} states and {self.actions.count:,} actions"
            raise too_large("state", f"The model has {sizes}, and the limit is {LIMITS.declared_pairs:,} pairs.")

    @property
    def kept_bytes(self) -> int:
        """About how much memory it holds: its graph, its states' flags, and its table if that is small."""
        flags = self.states.count + int(self.states.combinations) // 4 if self.enumerable else 0
        return (
            1000 * self.parsed.graph.size
            + flags
            + ((12 + 12 * self.is_timed) * self._small.n_outcomes if self._small else 0)
        )

    @property
    def terminal(self) -> Flags:
        return self._enumerated().terminal

    @property
    def start(self) -> tuple[Indices, Floats] | None:
        """The states that an episode can start in, and their chances."""
        return self._enumerated().start

    def listed(self, stage: int | None = None, interrupted: Callable[[], bool] = lambda: False) -> Model:
        """The model as a table, whose labels are positions. It holds each pair's mean reward, and no outcome's own.

        Raises `Unresolved` once `interrupted()`.
        """
        self.require_solvable()
        self.check_stage(stage)
        if not self.size.can_be_listed:
            outcomes = f"about {self.size.outcomes:,} outcomes" if self.size.outcomes else "too many outcomes"
            limits = f"{LIMITS.listed_outcomes:,} outcomes and {LIMITS.enumeration_work:,} operations"
            subject = "A timed model is solved by listing it, which" if self.is_timed else "Listing"
            raise too_large(
                "state", f"The model has {self.states.count:,} states and {outcomes}. {subject} takes up to {limits}."
            )
        given = stage if self.uses_stage else None, self.size.outcomes or 0, interrupted
        alike = None if self._small or self.uses_stage else self._table_alike
        listed = (
            self._enumerated().with_own_amounts(alike) if alike else self._small or self._enumerated().listed(*given)
        )
        if self.kept is not None:
            self._small = listed
        return listed

    def state_values(self, formula: Any, path: Path = ("final_values",)) -> Floats:
        """A formula of the state, in every state."""
        return of_the_state(self.declaration, self._enumerated().states, formula, path)

    def rule(self, formulas: Mapping[str, Any], path: Path = ("policy_rule",)) -> Rule:
        return Rule(self.declaration, formulas, path)

    def actions_by(self, rule: Rule, stage: int | None = None) -> Integers:
        """The rule's action in every state, and -1 in a terminal one."""
        self.check_stage(stage)
        return rule.actions(self._enumerated().states, self.terminal, stage)

    def stepper(self, rule: Rule | None = None) -> Stepper:
        return Stepper(rule.parsed, self.actions, rule) if rule else self._stepper

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.parsed, self.actions)

    def _enumerated(self) -> Lister:
        """Raises the reason if the states cannot be enumerated."""
        if self._lister is None:
            raise self._obstacle()
        return self._lister

    def check_stage(self, stage: int | None) -> None:
        if self.uses_stage and stage is None:
            formulas = [(("allowed",), self.parsed.allowed), *formulas_of_step(self.parsed)]
            path = next(path for path, root in formulas if root.reads & Reads.STAGE)
            timed = ", and a timed model takes none" if self.is_timed else ""
            raise InvalidModel(Fault(path, f"This depends on stage, which needs a horizon{timed}."))

    def _check_variables(self) -> None:
        if self.actions.combinations * max(self.actions.width / 32, 1) > LIMITS.declared_actions:
            detail = f"The action variables have {self.actions.written_size} combinations"
            raise TooLarge(Fault(("action",), f"{detail}, and the limit is {LIMITS.declared_actions:,}."))
        variables = (*self.parsed.state_variables, *self.parsed.action_variables)
        for header, count in Counter(header for variable in variables for header in variable.headers).items():
            if count > 1:
                path = ("state" if header in self.declaration.state else "action", header)
                raise InvalidModel(Fault(path, f"{quote(header)} also names a list's item in a file. Rename it."))
