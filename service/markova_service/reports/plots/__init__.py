"""Draws report data. Matplotlib draws the marks as SVG, and the page writes all text, which so keeps its size."""
