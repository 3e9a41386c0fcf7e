"""Run the benchmarks, and exit with 1 if a target is missed."""

import argparse
import logging
import subprocess
import sys
from importlib import import_module

NAMES = [
    *("scoreboard", "auto_elsewhere", "auto_speed", "multilabel"),
    *("whole_job", "ten_million", "everything", "start_up", "segments", "shards"),
    *("limits", "footprints", "fan_out", "fan_out_kinds"),
    *("panels", "coordinates", "aggregates", "diagnostics_speed", "subgraph_speed"),
    *("recovery", "coverage", "subgraph", "null_rates", "screening", "held_out", "real_data", "related_data"),
    *("kills", "postgres_write"),
    "dagan",
    "learned_weights",
    *("temporal_claims", "temporal_coverage", "temporal_speed"),
    *("hac", "partly_labelled", "large_coverage"),
    *("ergm_peer", "ergm_coverage"),
    *("link_accuracy", "link_scale", "link_validation"),
    *("tree_speed", "tree_alpha"),
    *("autoregression_speed", "gmm_speed", "autoregression_claims"),
    "report",
    "csv_speed",
    "lakes",
    "joint_inference",
    *("tree_bias", "bagging"),
    "block_recovery",
    "latent_space",
    *("parsing", "stopping"),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000], help="nodes, where timed")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no such benchmark: {', '.join(unknown)}")

if len(arguments.names) != 1:
    # A process each, because the peak memory of one would be inherited by the commands that the next measures.
    sizes = ["--sizes", *map(str, arguments.sizes)]
    codes = [subprocess.call([sys.executable, "-m", "benchmarks", name, *sizes]) for name in arguments.names or NAMES]
    sys.exit(any(codes))

logging.getLogger("kinscore").setLevel(logging.ERROR)
module, missed = import_module(f"benchmarks.{arguments.names[0]}"), 0
print(f"\n{arguments.names[0]}: {module.__doc__.splitlines()[0]}")
for figure in module.run(arguments.sizes):
    print(figure, flush=True)
    missed += figure.is_missed
print(f"Targets missed: {missed}")
sys.exit(bool(missed))
