"""Every model, diagnostic, bootstrap, source and output, by size, shape, interface and start.

A cell is one subject on one shape at one size, through the library, the command line or a DAG, cold or warm. It
records wall seconds, CPU seconds and peak memory. The whole cross product would take weeks, so there are designs:

covering  Every subject at every size through every interface, on communities. Every subject on every other shape at
          the two smallest sizes, in the library, and the default model at all sizes. Every subject cold at the
          smallest size, and the default model so through every interface. It takes about a day.
quick     Every subject in the library at 1,000 and 10,000 nodes, with the shapes dealt out in turn. The default model
          on every shape, through every interface, and once cold. It takes about a quarter of an hour on two cores.
cross     Every cell, for use with the options that pick some.

Cold is a new process with an empty compilation cache. Warm has a full cache, and in the library a process that has
run before. A job in the library loads, diagnoses, fits, validates, scores and writes; the other interfaces add the
gate and the report. A statistic that is called alone exists only in the library, and its time includes the load.
CPU time and memory leave out Postgres and the S3 server. It needs Linux.

Results are appended to a file, and a run skips the cells that are there. See `python -m benchmarks.everything -h`.
"""

import tempfile
from pathlib import Path


def run(sizes):
    """Run the quick design afresh, whatever the sizes, and yield the worst gap of each kind."""
    from benchmarks.everything.design import DESIGNS
    from benchmarks.everything.gaps import faults, gaps
    from benchmarks.everything.running import run_cells
    from benchmarks.results import Figure

    design, own_sizes, cap = DESIGNS["quick"]
    with tempfile.TemporaryDirectory() as folder:
        results = dict(run_cells(design(own_sizes), Path(folder), cap))
    yield from (Figure(fault, 1, at_most=0) for fault in faults(results))
    for kind, figures in gaps(results).items():
        for at, figure in enumerate(figures):
            if at == 0 or figure.is_missed:
                yield Figure(f"{kind}: {figure.name}", figure.value, at_most=figure.at_most)
