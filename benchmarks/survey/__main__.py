"""Runs the cases whose names match a pattern."""

import argparse

from benchmarks.survey import gaps

parser = argparse.ArgumentParser("python -m benchmarks.survey")
parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
parser.add_argument("--sizes", type=int, choices=(1, 2, 3), default=3, help="how many, from the smallest")
gaps.run(**vars(parser.parse_args()))
