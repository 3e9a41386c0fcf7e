import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.metrics import roc_auc_score

import kinscore
from kinscore.validation import Settings, Trainer, refusals
from kinscore.validation.folds import plan_folds
from tests import synthetic


def drawn(size=400, periods=7, contagion=2.5, **changes):
    return synthetic.panel(size, periods, contagion, np.random.default_rng(0)) | changes


def with_target(keys, values):
    table = keys["nodes"]["table"]
    return keys | {"nodes": keys["nodes"] | {"table": table.drop_columns("y").append_column("y", [values])}}


def as_numbers(keys):
    table = keys["nodes"]["table"]
    return with_target(keys, table["y"].to_numpy() + table["x"].to_numpy() + np.sin(np.arange(len(table))))


@pytest.mark.parametrize("contagion", [2.5, 0])
def test_validation_foretells_the_next_month_and_finds_a_lift_only_with_contagion(contagion):
    keys = drawn(20_000, 6, contagion)
    data = kinscore.load(**keys)
    fitted = kinscore.fit(data, "ising")
    auc = {
        row["baseline"]: row for row in fitted.metrics.to_pylist() if (row["model"], row["metric"]) == ("ising", "auc")
    }
    real = roc_auc_score(keys["nodes"]["table"]["y"][-20_000:], fitted.score(data)["probability"])
    assert auc[None]["value"] == pytest.approx(real, abs=0.02)
    assert auc["linear"]["lower"] > 0.01 if contagion else abs(auc["linear"]["value"]) < 0.001
    found = {(row["variable"], row["statistic"]): row for row in kinscore.diagnose(data).to_pylist()}
    assert found["y", "temporal"]["value"] > 0.03
    assert (found["residual", "space_time"]["p_value"] < 0.001) == bool(contagion)


@pytest.mark.parametrize(("horizon", "held_out"), [("1 month", [5, 4, 3]), ("2 months", [4, 3])])
def test_folds_run_forward_and_see_only_what_was_known_then(horizon, held_out):
    data = kinscore.load(**drawn(horizon=horizon))
    months = np.unique(data.timeline.period)
    plan = plan_folds(data, "auto", 0)
    assert [np.unique(data.timeline.period[fold.rows]).tolist() for fold in plan] == [[months[at]] for at in held_out]
    for fold, at in zip(plan, held_out, strict=True):
        seen, rows, _ = fold.apply(data)
        assert seen.timeline.period[seen.labelled].max() == months[at - int(horizon[0])]
        assert np.array_equal(seen.origin[rows], fold.rows)


@pytest.mark.parametrize("keys", [drawn(), as_numbers(drawn())], ids=["classes", "numbers"])
def test_changing_a_months_labels_leaves_its_own_and_earlier_folds_unchanged(keys):
    values = keys["nodes"]["table"]["y"].to_numpy().copy()
    values[4 * 400 : 5 * 400] = values[4 * 400 : 5 * 400][::-1]
    before, after = (
        Trainer(kinscore.load(**each), "auto", {}, Settings()).cross_fit for each in (keys, with_target(keys, values))
    )
    for name in before.predictions.keys() - {"constant"}:
        assert np.array_equal(before.predictions[name][before.folds > 0], after.predictions[name][after.folds > 0])
        assert not np.array_equal(
            before.predictions[name][before.folds == 0], after.predictions[name][after.folds == 0]
        )


def test_lag_on_a_panel_is_least_squares_on_the_neighbours_past():
    data = kinscore.load(**as_numbers(drawn()))
    known, past = data.labelled, synthetic.row_standardised(data.graph) @ np.nan_to_num(data.target)
    design = np.column_stack([data.features.encoded[1].dot(np.eye(4)), data.graph.degrees == 0, past])
    expected = np.linalg.lstsq(design[known], data.target[known])[0]
    fitted = kinscore.fit(data, "lag")
    assert fitted.estimates["rho"] == pytest.approx(expected[-1], abs=0.25 * fitted.classical_std_errors["rho"])
    assert fitted.score(data)["prediction"].to_numpy() == pytest.approx(design[~known] @ expected, abs=0.02)


def test_the_diagnostics_along_time_equal_their_formulas():
    data = kinscore.load(**as_numbers(drawn()))
    values = data.target.reshape(400, 7)[:, :6]
    centred = values - values.mean(axis=0)
    weights = synthetic.row_standardised(data.graph)
    padded = np.column_stack([centred, np.zeros(400)]).ravel()
    found = {row["statistic"]: row["value"] for row in kinscore.diagnose(data).to_pylist() if row["variable"] == "y"}
    assert found["temporal"] == pytest.approx(np.mean(centred[:, 1:] * centred[:, :-1]) / centred.var())
    linked = data.labelled & (data.graph.degrees > 0)
    assert found["space_time"] == pytest.approx(np.mean((padded * (weights @ padded))[linked]) / centred.var())
    last = weights[5::7][:, 4::7]
    assert found["moran"] == pytest.approx(centred[:, 5] @ last @ centred[:, 5] / last.sum() / centred[:, 5].var())


def test_one_labelled_month_falls_back_to_random_folds(caplog):
    data = kinscore.load(**drawn(periods=2))
    assert len(kinscore.fit(data).score(data)) == 400
    assert "not forward in time" in caplog.text


def test_confirmed_cases_alone_are_ranked_in_a_panel():
    keys = drawn(4000, contagion=4)
    truth = keys["nodes"]["table"]["y"]
    confirmed = pc.and_(truth, pa.array(np.random.default_rng(1).random(len(truth)) < 0.5))
    data = kinscore.load(**with_target(keys, confirmed.to_numpy()), labels="positive_only")
    fitted = kinscore.fit(data)
    assert fitted.model == "ising"
    assert roc_auc_score(truth[-4000:], -fitted.score(data)["rank"].to_numpy()) > 0.65
    assert refusals(data, fitted.metrics, [], None) == []
