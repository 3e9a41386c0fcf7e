"""The lines that a run prints must not seem to contradict each other."""

import pytest

from kinscore.models.auto.gains import blend_remarks
from kinscore.stages import describe


@pytest.mark.parametrize(
    ("p_value", "said"),
    [
        (1e-9, "(p < 0.01), linked rows are alike"),
        (0.002, "(p < 0.01), linked rows are alike"),
        (0.03, "(p = 0.03), a hint that linked rows are alike"),
        (0.2, "(p = 0.20), no clear pattern"),
    ],
)
def test_a_finding_is_stated_outright_only_at_the_level_of_the_verdict(p_value, said):
    row = {"statistic": "moran", "variable": "y", "relation": "edges", "value": 0.1, "p_value": p_value}
    assert said in describe("diagnose", {"statistics": [row], "verdict": None})


@pytest.mark.parametrize("lower", [-0.2, 0.05])
def test_a_lift_whose_interval_has_zero_is_not_passed_off_as_a_gain(lower):
    lift = {"metric": "loss_reduction", "baseline": "boosting", "value": 0.14, "lower": lower, "upper": 0.4, "note": ""}
    summary = {"lift": lift, "model": "auto", "loss": "squared error", "level": 0.95, "live": None, "gate": "passed"}
    assert ("may be chance" in describe("validate", summary | {"folds": {"description": "folds"}})) == (lower < 0)


def test_gains_are_printed_on_the_scale_of_the_lift():
    (remark,) = blend_remarks([("own features", None, 0.9), ("neighbours' labels", "edges", 0.02)], ())
    assert remark.endswith("own features 90%, neighbours' labels 20%.")
