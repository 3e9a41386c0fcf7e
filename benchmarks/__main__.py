"""Run the benchmarks, and exit with 1 if a target is missed."""

import argparse
import sys
from importlib import import_module

NAMES = [
    "lag_speed",
    "whole_job",
    "recovery",
    "coverage",
    "real_data",
    "panels",
    "coordinates",
    "aggregates",
    "related_data",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument(
    "--sizes", type=int, nargs="+", default=[100_000, 1_000_000], help="nodes, for the timed benchmarks"
)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no such benchmark: {', '.join(unknown)}")

missed = 0
for name in arguments.names or NAMES:
    module = import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}")
    for figure in module.run(arguments.sizes):
        print(figure, flush=True)
        missed += figure.is_missed
print(f"\nTargets missed: {missed}")
sys.exit(bool(missed))
