"""A callback for a DAG, which holds a mapped task still so that a test can kill its worker at a known point."""

import itertools
import tempfile
import time
from pathlib import Path


def stall(context):
    """Stop for good between computing and saving the second unit of the first share, on its first try."""
    task = context["ti"]
    if (task.map_index, task.try_number) != (0, 1) or not task.task_id.endswith("_units"):
        return
    from kinscore.stages.units import SavedUnits

    put, calls = SavedUnits.put, itertools.count()

    def stalling(*arguments):
        if next(calls):
            Path(tempfile.gettempdir(), "stalled").touch()
            time.sleep(3600)
        put(*arguments)

    SavedUnits.put = stalling
