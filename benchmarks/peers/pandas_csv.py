"""Times pandas.read_csv on a file held in memory: PATH SEPARATOR DECIMAL_MARK."""

import io
import json
import sys
from pathlib import Path

import pandas

from benchmarks.harness import best_time

if __name__ == "__main__":
    path, separator, decimal = sys.argv[1:]
    content = Path(path).read_bytes()
    seconds, frame = best_time(lambda: pandas.read_csv(io.BytesIO(content), sep=separator, decimal=decimal))
    print(json.dumps([seconds, frame["reward"].sum()]))
