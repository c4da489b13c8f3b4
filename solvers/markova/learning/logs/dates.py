"""Reads dates as people write them. A column has one order of day, month and year, which is never guessed."""

import re
from contextlib import suppress
from datetime import date
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from markova.errors import Fault, Faults, quote

DateOrder = Literal["day_first", "month_first", "year_first"]
Days = NDArray[np.datetime64]
MOMENT = np.dtype("datetime64[us]")

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b|\b(of|de|at)\b")
_WITH_CLOCK = (
    r"^(?P<date>[^:]*?)(?:[t\s,]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>[01]\d):?(?P<minutes>[0-5]\d)?)?)?$"
)
_ADVICE = "Write dates as 2024-03-31, or give date_order as day_first, month_first or year_first."


def read_dates(texts: Any, order: DateOrder | None, faults: Faults) -> Days:
    """Each may have a time of day. One with an offset is taken to UTC."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            if not texts.null_count:
                return np.asarray(texts.cast(pa.timestamp("us", zone)))
    distinct = pc.unique(texts := texts.fill_null(""))
    which = np.asarray(pc.index_in(texts, distinct))
    parts = pc.extract_regex(pc.utf8_lower(pc.utf8_trim_whitespace(distinct)), _WITH_CLOCK)
    written = pc.struct_field(parts, "date").fill_null("").dictionary_encode()
    words, of_row = [_words(text) for text in written.dictionary.to_pylist()], np.asarray(written.indices)[which]

    def fault(row: int, detail: str) -> Fault:
        found = quote(text) if (text := texts[row].as_py()) else "missing"
        return Fault(("transitions", row, "time"), f"The time is {found}. {detail}")

    readings = {
        each: np.array([_date(cell, each) for cell in words], "datetime64[D]")
        for each in ([order] if order else get_args(DateOrder))
    }
    chosen, *rivals = _likeliest(readings, of_row)
    days = readings[chosen][of_row]
    if np.isnat(days).any():
        unreadable = np.all([np.isnat(reading) for reading in readings.values()], axis=0)[of_row]
        details = (
            f"It is not a date with the {chosen.replace('_', ' ')}, as the others are. Write them all alike.",
            "It must be a date such as 2024-03-31 or 31 March 2024 14:30, unless every time is a number.",
        )
        faults.add_where(np.isnat(days), lambda row: fault(row, details[int(unreadable[row])]))
    elif differing := [other for other in (readings[rival][of_row] for rival in rivals) if (other != days).any()]:
        row = int((differing[0] != days).argmax())
        either = " or ".join(f"{day.day} {day:%B %Y}" for day in (days[row].item(), differing[0][row].item()))
        cause = f"That is ambiguous: it may be {either}, and no other row tells the day from the month."
        faults.add_each([row], lambda row: fault(row, f"{cause} {_ADVICE}"))
    moments: Days = days.astype(MOMENT) + _clock(parts)[which]
    return moments


def _likeliest(readings: dict[Any, Days], of_row: Any) -> list[DateOrder]:
    """The orders that read the most rows."""
    failures = {order: int(np.isnat(days)[of_row].sum()) for order, days in readings.items()}
    best = [order for order in readings if failures[order] == min(failures.values())]
    # Nearly any 31/01/24 can be read as a year first, which is believable only if it brings the dates closer.
    if len(best) > 1 and "year_first" in best and not np.ptp(readings["year_first"]) < np.ptp(readings[best[0]]):
        best.remove("year_first")
    return best


def _words(text: str) -> list[str]:
    if len(text) == 8 and text.isdecimal():
        return [text[:4], text[4:6], text[6:]]
    return re.findall(r"[0-9]+|[^\W\d]+", _FILLERS.sub(" ", text)) if len(text) < 60 else []


def _date(words: list[str], order: DateOrder) -> date | None:
    """A month alone stands for its first day."""
    years = [at for at, word in enumerate(words) if len(word) == 4 and word.isdecimal()]
    if len(words) == 2 and years:
        year, month, day = words[years[0]], words[1 - years[0]], "1"
    elif len(words) != 3:
        return None
    elif years == [0] or (order == "year_first" and not years and words[0] not in _MONTHS):
        year, month, day = words
    elif words[0] in _MONTHS or (order == "month_first" and words[1] not in _MONTHS):
        month, day, year = words
    elif order == "day_first" or words[1] in _MONTHS:
        day, month, year = words
    else:
        return None
    with suppress(ValueError, OverflowError):
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        if len(year) in (2, 4):
            return date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    return None


def _clock(parts: Any) -> NDArray[np.timedelta64]:
    def number(name: str) -> Any:
        texts = pc.struct_field(parts, name).fill_null("")
        return np.asarray(pc.if_else(pc.equal(texts, ""), "0", texts).cast(pa.float64()))

    def is_(name: str, text: str) -> Any:
        return np.asarray(pc.equal(pc.struct_field(parts, name), text).fill_null(False))

    hour, afternoon = number("hour"), is_("half", "p")
    hour = np.where(afternoon | is_("half", "a"), hour % 12 + 12 * afternoon, hour)
    offset = np.where(is_("sign", "-"), -1, 1) * (60 * number("hours") + number("minutes"))
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second")
    clock: NDArray[np.timedelta64] = np.rint(1e6 * seconds).astype("timedelta64[us]")
    return clock
