"""Learning from recorded steps."""

from markova.learning.logs.log import Log, LogSummary
from markova.learning.logs.model_based import ModelBasedRun
from markova.learning.logs.options import MODEL_BASED, LogOptions
from markova.learning.logs.replaying import LogRun
from markova.learning.logs.result import LogResult
from markova.learning.logs.table import from_log

__all__ = ["MODEL_BASED", "Log", "LogOptions", "LogResult", "LogSummary", "ModelBasedRun", "from_log", "run_on"]


def run_on(log: Log, options: LogOptions) -> LogRun | ModelBasedRun:
    """Checks the request. Either kind of run is advanced, saved and resumed as a `Run` is."""
    return ModelBasedRun(log, options) if options.method == MODEL_BASED else LogRun(log, options)
