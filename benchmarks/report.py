"""The CPU time that the report adds to a run.

The small job runs twice, so that the second has a history to read. The import of the report's own modules and of
Jinja is counted, as a run from the command line pays for both.
"""

import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np

from benchmarks.results import Figure
from benchmarks.timing import cpu_seconds
from kinscore.job import parse_job
from kinscore.validation.cross_fit import CrossFit
from kinscore.validation.settings import BASELINES
from tests import synthetic

_PARTS = {
    "steps": ["gather_links"],
    "judging": ["gather_predictions"],
    "recording": ["gather_facts"],
    "reporting": ["sections", "Report.save"],
}


def run(sizes):
    for needed_anyway in ("diagnostics", "loading", "warehouse.sink"):
        import_module(f"kinscore.{needed_anyway}")
    imports = sum(cpu_seconds(import_module, f"kinscore.report.{name}") for name in ("sections", "verdict"))
    first, second = _small_job()
    # The first run made the template ready, and only the second had a history.
    seconds = imports + sum((second | {"Report.save": first["Report.save"]}).values())
    yield Figure("a small job with a history, imports included: CPU seconds", seconds, at_most=0.15)
    for size in sizes:
        for classes in (None, 2, 40):
            name = f"{size:,} nodes, {f'{classes} classes' if classes else 'numbers'}: CPU seconds"
            yield Figure(name, seconds + _aggregates(size, classes), at_most=0.5)


def _small_job():
    from kinscore.stages import STAGES, Run
    from tests.support.warehouse import small_job

    spent = []

    def timed(name, function):
        def call(*arguments):
            started, result = time.process_time(), function(*arguments)
            spent[-1][name] += time.process_time() - started
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, ExitStack() as patches:
        for module, names in _PARTS.items():
            for name in names:
                path = f"kinscore.stages.{module}.{name}"
                patches.enter_context(patch(path, timed(name, resolve_name(path))))
        job = parse_job(small_job(Path(folder)), Path())
        for day in (1, 2):
            spent.append(Counter())
            started = Run.start(job, str(day), datetime(2025, 1, day, tzinfo=UTC), in_process=True)
            for stage in STAGES.values():
                stage(started)
    return [dict(each) for each in spent]


def _aggregates(size, classes):
    """Half of the nodes are labelled, and a tenth of those held out, as in a job of this size."""
    from kinscore.report.aggregates import of_links, of_predictions

    random = np.random.default_rng(0)
    target = random.integers(classes, size=size).astype(float) if classes else random.normal(size=size)
    graph = synthetic.graph("communities", size, random)
    data = synthetic.dataset(graph, synthetic.hide(target, 0.5, random), classes=classes)
    rows = data.training_rows[::10]
    draw = (lambda: random.dirichlet(np.ones(classes), len(rows))) if classes else lambda: random.normal(size=len(rows))
    predictions = {name: draw() for name in ("ours", *BASELINES)}
    held_out = CrossFit(rows, np.zeros(len(rows), int), data.evidence[rows], predictions, "random", "")
    # The diagnostics have loaded the kernels by then.
    of_links(data)
    return cpu_seconds(of_links, data) + cpu_seconds(of_predictions, data, held_out, "ours", 0.95, 0.9)
