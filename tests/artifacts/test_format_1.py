"""Models saved in format 1, with generated tables and the scores that they gave. Never save these again."""

from pathlib import Path

import pytest

import kinscore
from kinscore import artifacts


@pytest.mark.parametrize("name", ["linear", "lag", "error", "ising", "positive_only"])
def test_a_model_in_format_1_opens_and_gives_the_scores_that_it_gave(name):
    saved = artifacts.restore(Path(__file__).with_name("format_1"))
    case = saved["cases"][name]
    scores = case["model"].score(kinscore.load(**saved["sources"], **case["keys"]))
    assert scores.schema == case["scores"].schema
    for column in scores.column_names:
        assert scores[column].to_pylist() == pytest.approx(case["scores"][column].to_pylist(), abs=1e-6)
