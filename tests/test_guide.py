"""The guide's commands, as they are printed."""

import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

GUIDE = (Path(__file__).parents[1] / "docs" / "guide.md").read_text()
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def shown_part(found, shown):
    """What the guide would show of an answer: the same fields, rounded to the same digit."""
    if isinstance(shown, dict):
        return {name: shown_part(found[name], value) for name, value in shown.items()}
    return Decimal(found).quantize(shown) if isinstance(shown, Decimal) else found


def test_each_command_prints_what_follows_it(server):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", GUIDE, re.MULTILINE | re.DOTALL)
    assert len(blocks) == 10
    for (language, command), (form, shown) in zip(blocks[::2], blocks[1::2], strict=True):
        command = command.replace("localhost:8000", server.url.removeprefix("http://"))
        printed = subprocess.check_output([*RUNNERS[language], command], text=True, env=os.environ | {"no_proxy": "*"})
        if form == "json":
            expected = json.loads(shown, parse_float=Decimal)
            assert shown_part(json.loads(printed), expected) == expected
        else:
            assert printed == shown
