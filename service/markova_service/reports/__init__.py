"""Results as HTML pages: result → report data → plots and tables → page.

The report data is gathered while the model is at hand, and is small whatever the model's size. A job stores its own.
"""

from collections.abc import Sequence

from markova_service.reports.report_data import ComparisonData, ReportData
from markova_service.reports.scenarios import summarise_comparison
from markova_service.reports.simulations import summarise_simulation
from markova_service.reports.stored import read
from markova_service.reports.summaries import summarise_learning, summarise_solution

__all__ = [
    "HEADERS",
    "MEDIA_TYPE",
    "ComparisonData",
    "ReportData",
    "read",
    "summarise_comparison",
    "summarise_learning",
    "summarise_simulation",
    "summarise_solution",
    "write",
]

MEDIA_TYPE = "text/html"
SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
HEADERS = {"Content-Security-Policy": SECURITY_POLICY, "X-Content-Type-Options": "nosniff"}


def write(reports: Sequence[ReportData | ComparisonData]) -> bytes:
    """One page for these results. It takes some tenths of a second, so call it in a thread."""
    from markova_service.reports import page  # slow to import, and not needed to start solving

    if isinstance(reports[0], ComparisonData):
        return page.render_comparison(reports[0], SECURITY_POLICY).encode()
    return page.render([each for each in reports if isinstance(each, ReportData)], SECURITY_POLICY).encode()
