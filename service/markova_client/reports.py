"""A job's report."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Report:
    """A page that needs nothing else. A notebook shows it when it is a cell's value."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width: 100%; height: 900px; border: 0"></iframe>'
