"""Runs the named suites, or all of them."""

import argparse
import importlib
import pkgutil

from benchmarks import suites

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser("python -m benchmarks")
parser.add_argument("suites", nargs="*", help=", ".join(names))
chosen = parser.parse_args().suites or names
if unknown := set(chosen) - set(names):
    parser.error(f"no suite is called {', '.join(unknown)}")
for name in chosen:
    importlib.import_module(f"benchmarks.suites.{name}").run()
