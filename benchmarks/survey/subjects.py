"""Models with variables, measures, time or counts, on which nothing was tuned. Each grows with its argument."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

import markova
from benchmarks.survey import shapes
from benchmarks.survey.gaps import client

Document = dict[str, Any]

SHIFTS, URGENT, ROUTINE, TREATED = ["early", "late", "night"], [0.6, 0.4], [0.3, 0.4, 0.3], [0.25, 0.75]
CLINIC_RULE = {"staff": "min(urgent + routine // 4, 2)"}


@dataclass(eq=False)
class Subject:
    """A declaration, or a table and its options, as each interface takes it."""

    given: Document | pa.Table
    options: Document = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # the headers of a state that lies in several

    def build(self) -> Any:
        if isinstance(self.given, dict):
            return markova.declare(self.given)
        table = {name: self.given[name] for name in self.given.column_names}
        for role, headers in self.columns.items():
            table[role] = {header.removesuffix("2"): table.pop(header) for header in headers}
        return markova.from_table(table, **self.options)

    @cached_property
    def model(self) -> Any:
        return self.build()

    @property
    def reading(self) -> Document:
        """The client's options."""
        return self.options | ({"columns": self.columns} if self.columns else {})

    @property
    def query(self) -> Document:
        mapped = [f"{role}:{header}" for role, headers in self.columns.items() for header in headers]
        return {name: ",".join(items) for name, items in (self.options | {"columns": mapped}).items() if items}

    @cached_property
    def stored(self) -> Document:
        return client().store_model(self.given, **self.reading)


def _room(n: int) -> int:
    return round((n / len(SHIFTS)) ** 0.5) - 1


@cache
def clinic(n: int) -> Subject:
    """About n states: two waiting lists and a shift. Each member of staff treats a patient, the urgent first."""
    return Subject(
        {
            "constants": {
                "room": _room(n),
                "wage": 3,
                "after": dict(zip(SHIFTS, np.roll(SHIFTS, -1).tolist(), strict=True)),
            },
            "state": {"urgent": {"max": "room"}, "routine": {"max": "room"}, "shift": {"values": SHIFTS}},
            "action": {"staff": {"max": 2}},
            "random": {
                "ill": f"bernoulli({URGENT[1]})",
                "booked": f"choice([0, 1, 2], {ROUTINE})",
                "open": f"bernoulli({TREATED[1]})",
            },
            "let": {"treated": "open * (staff + (shift == 'early'))"},
            "next": {
                "urgent": "min(max(urgent - treated, 0) + ill, room)",
                "routine": "min(max(routine - max(treated - urgent, 0), 0) + booked, room)",
                "shift": "after[shift]",
            },
            "measures": {"waiting": "(3 * urgent + routine) / room", "hours": "staff"},
            "cost": "10 * waiting + wage * hours / room",
        }
    )


def listed_clinic(n: int) -> pa.Table:
    """The same, listed by numpy, with a column for each variable."""
    room = _room(n)
    urgent, routine, shift, staff, ill, booked, is_open = np.indices((room + 1, room + 1, 3, 3, 2, 3, 2)).reshape(7, -1)
    treated, waiting, shifts = is_open * (staff + (shift == 0)), (3 * urgent + routine) / room, pa.array(SHIFTS)
    columns = {"urgent": urgent, "routine": routine, "shift": shifts.take(shift), "staff": staff}
    columns["urgent2"] = np.minimum((urgent - treated).clip(0) + ill, room)
    columns["routine2"] = np.minimum((routine - (treated - urgent).clip(0)).clip(0) + booked, room)
    columns["shift2"] = shifts.take((shift + 1) % 3)
    columns["probability"] = np.take(URGENT, ill) * np.take(ROUTINE, booked) * np.take(TREATED, is_open)
    return pa.table(columns | {"waiting": waiting, "hours": 1.0 * staff, "cost": 10 * waiting + 3 * staff / room})


@cache
def clinic_in_columns(n: int) -> Subject:
    state = ["urgent", "routine", "shift"]
    columns = {"state": state, "action": ["staff"], "next_state": [f"{header}2" for header in state]}
    return Subject(listed_clinic(n), {"measures": ["waiting", "hours"]}, columns)


def numbered(table: pa.Table) -> Subject:
    """The clinic's table with a number for each state."""
    side, numbers = pa.compute.max(table["urgent"]).as_py() + 1, {"action": table["staff"]}
    for role, end in (("state", ""), ("next_state", "2")):
        shift = pa.compute.index_in(table[f"shift{end}"], pa.array(SHIFTS)).to_numpy()
        numbers[role] = (table[f"urgent{end}"].to_numpy() * side + table[f"routine{end}"].to_numpy()) * 3 + shift
    amounts = {name: table[name] for name in ("probability", "waiting", "hours", "cost")}
    return Subject(pa.table(numbers | amounts), {"measures": ["waiting", "hours"]})


@cache
def numbered_clinic(n: int) -> Subject:
    return numbered(clinic_in_columns(n).given)


@cache
def workshop(n: int) -> Subject:
    """About n states in continuous time: parts wait for a machine that breaks down, and then for a check."""
    events = {
        "arrives": {"rate": 1.1, "next": {"raw": "min(raw + 1, room)"}, "measures": {"lost": "raw == room"}},
        "made": {
            "rate": "(1 + speed) * up * (raw > 0 and done < room)",
            "next": {"raw": "raw - 1", "done": "done + 1"},
        },
        "checked": {"rate": "1.6 * (done > 0)", "next": {"done": "done - 1"}},
        "fails": {"rate": "0.02 * up * (1 + speed)", "next": {"up": 0}, "cost": 5},
        "mended": {"rate": "0.7 * (1 - up)", "next": {"up": 1}},
    }
    state = {"raw": {"max": "room"}, "done": {"max": "room"}, "up": {"max": 1}}
    rates = {"measure_rates": {"held": "raw + done"}, "cost_rate": "held / room + 0.1 * speed"}
    constants = {"room": round((n / 2) ** 0.5) - 1}
    return Subject({"constants": constants, "state": state, "action": {"speed": {"max": 2}}, "events": events} | rates)


@cache
def drifting(n: int, *further: str, measures: int = 0, long_labels: bool = False) -> Subject:
    """`shapes.drifting`, with further columns. Counts and rates take the place of the probabilities."""
    table, draw = shapes.table_of(shapes.drifting(n), long_labels), np.random.default_rng(n)
    columns, chance = {name: table[name] for name in table.column_names}, table["probability"].to_numpy()
    names = [f"amount_{at}" for at in range(measures)]
    columns |= {name: draw.random(len(chance)) for name in names}
    if "duration" in further:
        columns["duration"] = draw.lognormal(0, 0.5, len(chance))
    if "intervals" in further:
        columns |= {"probability_low": 0.8 * chance, "probability_high": np.minimum(chance + 0.05, 1)}
    if "rate" in further:
        columns |= {"rate": chance * draw.lognormal(0, 0.5, len(chance)), "event_reward": columns.pop("reward")}
    if trials := {"few counts": 30, "many counts": 10**6}.get(" ".join(further)):
        columns["count"] = 1 + draw.poisson(trials * chance)
    if "rate" in columns or "count" in columns:
        del columns["probability"]
    return Subject(pa.table(columns), {"measures": names} if names else {})
