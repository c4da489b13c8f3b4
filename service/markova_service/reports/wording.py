"""Labels and numbers as short text."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context

LONGEST_TEXT = 120
_NUMBER = re.compile(r"((?:(?<!\w)[-−])?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def short(label: object) -> str:
    """A long label keeps both its ends, and gets a code, so that different labels never read alike."""
    text = str(label)
    if len(text) <= LONGEST_TEXT:
        return text
    return f"{text[:70]}…{text[-40:]} {code(text.encode(errors='replace'))}"


def code(content: bytes) -> str:
    """Stands for what is too long to show."""
    return f"#{hashlib.sha256(content).hexdigest()[:6]}"


def told_apart(labels: Sequence[str], longest: int) -> list[str]:
    """The labels cut to about this length, each around the place where it departs from the most similar one."""
    distinct = sorted(set(labels))

    def cut(at: int) -> str:
        label = distinct[at]
        if len(label) <= longest:
            return label
        shared = max(_shared_length(label, other) for other in ["", *distinct[at - 1 : at], *distinct[at + 1 : at + 2]])
        start = 0 if shared < longest - 2 else min(shared - longest // 2, len(label) - longest + 1)
        return "…" * (start > 0) + label[start : start + longest - 1] + "…" * (start + longest - 1 < len(label))

    cuts = list(map(cut, range(len(distinct))))
    counts = Counter(cuts)
    texts = {
        label: f"{text} ({at})" if counts[text] > 1 else text
        for at, (label, text) in enumerate(zip(distinct, cuts, strict=True), 1)
    }
    return [texts[label] for label in labels]


def _shared_length(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def in_order(label: object) -> list[str | float]:
    """A label's sort key, in which numbers count by their size: "serve at 2.5" comes before "serve at 10"."""
    parts = _NUMBER.split(str(label))
    return [float(part.replace("−", "-")) if at % 2 else part for at, part in enumerate(parts)]


def as_number(label: object) -> float | None:
    """The number that a label such as "12.5" stands for."""
    if isinstance(label, int | float):
        return label
    text = str(label)
    is_code = text[:1] == "0" and text[1:2].isdigit()
    return float(text.replace("−", "-")) if _NUMBER.fullmatch(text) and not is_code else None


def number(value: float | str, digits: int = 5) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return "–"
    is_written_out = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e12
    text = f"{round(value):,}" if is_written_out else f"{value + 0:,.{digits}g}"
    return text.replace("inf", "∞").replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def bound(value: float) -> str:
    """A bound as text, rounded up so that it still holds."""
    return number(float(Context(2, ROUND_CEILING).create_decimal(value)))


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "< 0.1%"
    if 0.995 <= share < 1 - 1e-9:
        return "> 99%"
    return f"{share:.1%}" if 0 < share < 0.0095 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def periods(first: int, last: int) -> str:
    """The stages from `first` to `last`, which a reader counts from 1."""
    return f"period {first + 1:,}" if first == last else f"periods {first + 1:,} to {last + 1:,}"
