import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kinscore.job import parse_job
from kinscore.linalg import forks, threads
from kinscore.models.auto import Auto
from kinscore.modes import MODES
from kinscore.stages import STAGES, Run
from kinscore.stages.ahead import in_turn


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_forks_make_the_same_model_and_each_step_is_logged_once(job, monkeypatch, caplog):
    job |= {"model": "auto", "validation": {"folds": 2}, "gate": False}
    alone, forked = (Run.start(parse_job(job, Path()), name, datetime.now(UTC), in_process=True) for name in "ab")
    STAGES["load"](alone)
    expected = STAGES["fit"](alone)["model_id"]

    pool, final_fits, fit = threads._Pool(2), [], Auto.fit

    def noted(*arguments, final=True):
        final_fits.extend([os.getpid()] * final)
        return fit(*arguments, final=final)

    monkeypatch.setattr(threads, "_pool", lambda: pool)
    monkeypatch.setattr(forks, "_is_allowed", True)
    monkeypatch.setattr(Auto, "fit", noted)
    with caplog.at_level("INFO", "kinscore"):
        caplog.clear()
        summaries = dict(in_turn(forked))
    assert (tuple(summaries), summaries["write"]["model_id"]) == (MODES["both"], expected)
    assert not final_fits
    assert caplog.text.count("Validating on") == 1
