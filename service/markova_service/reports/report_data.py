"""What a report shows of one result. Jobs store it as JSON, so a new field needs a default."""

from pydantic import BaseModel, ConfigDict


class _ReportPart(BaseModel):
    """A part of the report data. NaN stands for a number that is missing."""

    model_config = ConfigDict(ser_json_inf_nan="constants")


class Curve(_ReportPart):
    along: dict[str, list[float]]  # the counts that it can be drawn against, the most telling first
    mean: list[float]
    interval: tuple[list[float], list[float]] | None = None


class Axis(_ReportPart):
    name: str
    points: list[float]
    labels: list[str] = []  # of a variable that has `values`. Its points then count them.


class Picture(_ReportPart):
    """Values and actions at the points of one axis or, row by row, of two."""

    across: Axis
    up: Axis | None = None
    values: list[float]
    choices: list[float]  # positions in `actions` or, where it is empty, the actions themselves
    actions: list[str]
    action_name: str = "Action"
    value_name: str = ""  # unless they are the result's values
    note: str = ""
    has_variables: bool = False  # whose names are written as the caller did
    # Of a grid that is drawn cell by cell: its letters, and the rows and columns by which each of `actions` moves
    cells: list[str] = []
    moves: list[tuple[int, int]] = []


class Row(_ReportPart):
    state: str
    action: str | None  # with a horizon, in every period
    value: float
    share: float | None = None  # of the time
    interval: tuple[float, float] | None = None  # of the value
    logged_steps: int | None = None


class Figure(_ReportPart):
    """A number that a page shows large, with its unit below it."""

    name: str
    value: int | float | str
    unit: str = ""
    note: str = ""


class ByPeriod(_ReportPart):
    """A figure in each period of a horizon."""

    title: str
    note: str
    periods: Axis
    values: list[float]
    limits: list[float]


class Decision(_ReportPart):
    """A policy in words: a headline, and then what to do when."""

    headline: str
    cases: list[tuple[str, str]] = []
    note: str = ""


class ReportData(_ReportPart):
    method: str
    model: str
    has_costs: bool
    decision: Decision | None = None
    worth: list[Figure] = []
    groups: dict[str, list[Figure]] = {}  # further figures, such as the measures, by their headings
    by_period: list[ByPeriod] = []
    warnings: list[str] = []
    figures: dict[str, int | float | str]  # of the run, by their headings
    config: dict[str, str]  # equal texts stand for equal settings
    curves: dict[str, Curve]  # by their columns' names in the result
    pictures: list[Picture]
    rows: list[Row]  # those to show first, and then more for comparisons
    shown_rows: int = 200
    rows_note: str = ""  # how they were picked
    state_name: str = "State"
    action_name: str = "Action"
    value_name: str = "Value"
    state_count: int | None  # None where the states cannot be listed


class ByScenario(_ReportPart):
    """A figure of each policy, along one of the names that the scenarios vary."""

    title: str
    note: str
    axis: Axis
    values: dict[str, list[float]]


class ComparisonData(_ReportPart):
    """What a report shows of a comparison of policies."""

    model: str
    decision: Decision
    warnings: list[str]
    columns: list[str]
    rows: list[tuple[str, list[str]]]  # the scenario, and a cell for each column
    note: str
    by_scenario: list[ByScenario]
    config: dict[str, str]
