"""Reads the examples in a page of the manual, and runs them as they are printed."""

import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def examples(page, server):
    """Each command's language and text, with the form and text of the answer that follows it."""
    text = (ROOT / page).read_text()
    text = text.replace("localhost:8000", server.url.removeprefix("http://"))
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    blocks = [block for block in blocks if block[0] != "console"]
    return [(*command, *shown) for command, shown in zip(blocks[::2], blocks[1::2], strict=True)]


def run(language, command):
    return subprocess.check_output(
        [*RUNNERS[language], command], text=True, cwd=ROOT, env=os.environ | {"no_proxy": "*"}
    )


def assert_shown(printed, form, shown):
    if form == "json":
        expected = json.loads(shown, parse_float=Decimal)
        assert _shown_part(json.loads(printed), expected) == expected
    else:
        assert printed == shown


def _shown_part(found, shown):
    """What a page would show of an answer: the same fields, rounded to the same digit."""
    if isinstance(shown, dict):
        return {name: _shown_part(found[name], value) for name, value in shown.items()}
    if isinstance(shown, list):
        return [_shown_part(*items) for items in zip(found, shown, strict=True)]
    return Decimal(found).quantize(shown) if isinstance(shown, Decimal) else found
