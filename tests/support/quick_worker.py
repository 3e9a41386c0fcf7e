"""Gives a worker the tests' short cuts, and runs a job, so that no task pays for what a process does only once."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from kinscore.job import parse_job
from kinscore.stages import STAGES, Run
from tests.conftest import SHORT_CUTS
from tests.support.warehouse import small_job

for _short_cut in SHORT_CUTS.values():
    patch(*_short_cut).start()

with tempfile.TemporaryDirectory() as _folder:
    _job = parse_job(small_job(Path(_folder)) | {"model": "linear", "validation": {"folds": 2}}, Path(_folder))
    _run = Run.start(_job, "warm-up", datetime.now(UTC))
    for _stage in STAGES.values():
        _stage(_run)
