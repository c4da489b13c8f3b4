"""Gathers the report data of a simulation."""

from collections.abc import Mapping
from typing import Any

from markova import Model
from markova.declared import Declared
from markova.simulators import System
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.simulation.result import SimulatedMeasure, Simulation
from markova_service.reports import measures
from markova_service.reports.names import model_name
from markova_service.reports.report_data import Figure, ReportData
from markova_service.reports.settings import of_model, settings
from markova_service.reports.wording import counted, number, percent
from markova_service.reports.worth import Criterion

MOST_QUANTILES = 12


def summarise_simulation(
    result: Simulation, options: SimulateOptions, model: Model | Declared | System, reference: Mapping[str, Any] | None
) -> ReportData:
    described, is_timed = of_model(model, reference), not isinstance(model, System) and model.is_timed
    criterion = Criterion(model.minimise, options.discount, options.stages or None, is_timed=is_timed)
    unit = f"per episode, {criterion.unit}" if options.stages or options.discount < 1 else "per episode, undiscounted"
    worth = [Figure(name=f"Mean {criterion.noun}", value=result.mean_return, unit=unit, note=_error(result.std_error))]
    listed, measure_unit = result.measures, unit
    if per_time := result.per_time:
        listed, measure_unit = per_time.measures, "per unit of time"
        worth.insert(
            0, Figure(name=worth[0].name, value=per_time.value, unit=measure_unit, note=_error(per_time.std_error))
        )

    def measure(name: str, mean: SimulatedMeasure) -> Figure:
        return measures.figure(name, mean.value, measure_unit, _error(mean.std_error), model)

    quantiles = zip(result.quantiles.probability[:MOST_QUANTILES], result.quantiles.value.tolist(), strict=False)
    spread = [
        Figure(name=f"{number(100 * share)}% of episodes", value=value, unit="or less") for share, value in quantiles
    ]
    warnings = list(result.warnings or [])
    if result.status != "completed":
        warnings.append(f"Time ran out after {result.episodes:,} of {counted(options.episodes, 'episode')}.")
    if result.cut_share and not per_time:
        warnings.append(f"{percent(result.cut_share)} of the episodes were cut at a limit, and lack what would follow.")
    return ReportData(
        method="simulation",
        model=model_name(described, model.n_states if isinstance(model, Model) else None),
        has_costs=model.minimise,
        worth=worth,
        groups={"How much it varies": spread, "Measures": [measure(*each) for each in (listed or {}).items()]},
        warnings=warnings,
        figures={"Episodes": result.episodes, "Mean steps in an episode": result.mean_length},
        config=settings(
            {"model": None, **vars(options)}
            | {"model": described, "seed": result.seed, "max_episode_steps": result.max_episode_steps}
        ),
        curves={},
        pictures=[],
        rows=[],
        state_count=None,
    )


def _error(std_error: float) -> str:
    return f"Standard error: {number(std_error, 2)}."
