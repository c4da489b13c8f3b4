"""Draws sketches as SVG. Callers' labels never reach the plotting library: the page writes the legends."""
