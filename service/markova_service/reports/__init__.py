"""Results as HTML pages: result → sketch → plots → page.

A sketch is made while the model is at hand, and is small whatever the model's size. A job stores its own.
"""

from collections.abc import Sequence

from markova_service.reports.sketch import Sketch
from markova_service.reports.sketching import sketch_learning, sketch_solution

__all__ = ["HEADERS", "MEDIA_TYPE", "Sketch", "sketch_learning", "sketch_solution", "write"]

MEDIA_TYPE = "text/html"
SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
HEADERS = {"Content-Security-Policy": SECURITY_POLICY, "X-Content-Type-Options": "nosniff"}


def write(sketches: Sequence[Sketch]) -> bytes:
    """One page for them all. It takes some tenths of a second, so call it in a thread."""
    from markova_service.reports import page  # slow to import, and not needed to start solving

    return page.render(sketches, SECURITY_POLICY).encode()
