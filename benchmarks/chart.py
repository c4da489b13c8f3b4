"""Draws the manual's chart from its table of the eight families: python -m benchmarks.chart"""

from matplotlib.figure import Figure

from benchmarks.families import FAMILIES
from benchmarks.harness import ROOT

rows = [line.strip("| ").split(" | ") for line in (ROOT / "docs" / "benchmarks.md").read_text().splitlines()]
ratios = {row[0]: row[5] for row in [row for row in rows if row[0] in FAMILIES][: len(FAMILIES)]}

figure = Figure(figsize=(7, 3.2), layout="constrained")
axes = figure.add_subplot()
bars = axes.barh(list(ratios), [float(ratio.lstrip(">")) for ratio in ratios.values()], color="#2563c9")
axes.bar_label(bars, [f"{ratio}×" for ratio in ratios.values()], padding=4)
axes.axvline(1, color="#1c2733", linewidth=1)
axes.set(xlabel="Times as fast as the best method of QuantEcon and mdpsolver", xmargin=0.1)
axes.invert_yaxis()
axes.spines[["top", "right", "left"]].set_visible(False)
axes.tick_params(left=False)
figure.savefig(ROOT / "docs" / "images" / "speed.png", dpi=110)
