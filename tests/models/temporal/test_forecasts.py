"""Series from the table to the published forecast."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from benchmarks import temporal_coverage
from kinscore.cli import main
from kinscore.data.clock import Clock
from kinscore.data.forecast_intervals import ForecastProfile
from kinscore.errors import DataError, JobError
from kinscore.job import parse_job
from kinscore.models.temporal import ArError
from kinscore.validation.cross_fit import predict_fold
from kinscore.validation.folds import plan_folds
from tests.series import dataset, draw, open_ended, table
from tests.support.warehouse import query
from tests.test_guides import blocks

MONTHS = (np.datetime64("2015-01") + np.arange(126)).astype("datetime64[D]")


def load(nodes, **keywords):
    return kinscore.load(nodes={"table": nodes, "time": "t"}, target="y", features=["x"], **keywords)


@pytest.mark.parametrize("zone", ["UTC", "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("step", ["MS", "ME", "BME", "QS", "YE", "SMS", "W", "4W", "B", "D", "h", "250ms"])
def test_calendar_steps_are_regular_and_gaps_are_counted(step, zone):
    kept = np.delete(np.arange(150), [3, 40, 41, 42, 100])
    times = pd.date_range("2021-01-01", periods=150, freq=step, tz=zone).as_unit("us").asi8[kept]
    assert np.array_equal(Clock.of(times[:-1], times[1:]).steps(times[:-1], times[1:]), np.diff(kept))


def test_one_series_needs_no_id_and_no_horizon_and_a_period_under_way_is_unknown():
    x, y = draw("error", np.random.default_rng(0), 126)
    nodes = table(x, open_ended(y, 3), MONTHS)

    def scored(**keywords):
        data = load(nodes, **keywords)
        return [f"{day:%m}" for day in data.keys["t"].filter(data.scored).to_pylist()]

    assert scored(as_of="2025-04-01") == ["04", "05", "06"]
    assert scored(as_of="2025-03-31") == ["03", "04", "05", "06"]
    assert scored(as_of="2024-10-15", ahead="2 months") == ["10", "11", "12"]
    fitted = kinscore.fit(load(nodes, as_of="2025-04-01"), "ar_lag")
    assert list(fitted.estimates) == ["intercept", "x", "rho"]


def test_a_series_may_have_more_periods_than_a_linked_panel():
    data = load(table(*draw("error", np.random.default_rng(0), 6000)))
    assert np.array_equal(data.features.columns["last known y"][1:], data.target[:-1])


def test_mistakes_with_series_are_named():
    panel = table(*draw("error", np.random.default_rng(0), 30, 2))
    with pytest.raises(JobError, match="Only one series"):
        load(panel)
    with pytest.raises(DataError, match=r"repeats \(first: 1990-01-01\).*nodes.id"):
        load(panel.rename_columns({"id": "store"}))
    job = {"name": "n", "nodes": {"path": "n", "time": "t"}, "target": "y", "features": []}
    for change, message in [
        ({"nodes": "n", "model": "arch"}, "Name their periods in nodes.time"),
        ({"model": {"name": "ar_lag", "estimator": "ml"}}, "Choose from: ols, iv"),
        ({"model": {"name": "ar_lag", "estimator": "iv", "bias_correction": True}}, "is for least squares"),
        ({"edges": "e", "horizon": "1 day", "ahead": "3 days"}, "ahead: needs nodes.time, and no links"),
    ]:
        with pytest.raises(JobError, match=message):
            parse_job(job | {"output": {"database": "o.duckdb", "table": "s"}} | change, ".")


def test_folds_forecast_as_far_as_the_rows_to_score_from_what_each_window_knew():
    x, y = draw("error", np.random.default_rng(0), 124)
    data = load(table(x, open_ended(y, 4)))
    plan = plan_folds(data, "auto", 0)
    assert plan.description == "3 forward folds, forecasting 1 to 4 periods ahead"
    fold = plan.folds[0]
    assert fold.rows.tolist() == list(range(108, 120))
    seen = fold.apply(data)[0]
    assert not seen.labelled[108:].any()
    assert np.array_equal(seen.features.columns["last known y"][108:], np.repeat(y[0, [107, 111, 115]], 4))

    def predict(data):
        evidence, predictions, _ = predict_fold(data, {"m": ArError()}, None, None, 0, fold)
        assert evidence[:, 1].tolist() == [1, 2, 3, 4] * 3
        return predictions["m"]

    y[0, 112:] += 5
    assert (predict(load(table(x, open_ended(y, 4)))) == predict(data)).tolist() == [True] * 8 + [False] * 4


@pytest.mark.parametrize("model", temporal_coverage.MODELS)
def test_intervals_cover_at_each_horizon_and_in_gaps(model):
    covered, widths, in_gaps = temporal_coverage.forecasts(model, np.random.default_rng(0), 30, 1500, missing=0.15)
    assert covered.mean(axis=0) == pytest.approx(0.9, abs=0.03)
    assert in_gaps.mean() == pytest.approx(0.9, abs=0.02)
    assert (np.diff(widths.mean(axis=0))[:3] > 0).all()


def test_the_interval_of_arch_follows_the_last_error():
    x, y = draw("error", np.random.default_rng(0), 41, 600, rho=0, alpha=0.6)
    data = dataset(x, open_ended(y, 1))
    scores, last = kinscore.fit(data, "arch").score(data), np.abs(y - 1 - 2 * x)[:, -2]
    lower, upper = (scores[name].to_numpy() for name in ("lower", "upper"))
    for part in np.array_split(np.argsort(last), 2):
        assert np.mean((lower <= y[:, -1])[part] & (y[:, -1] <= upper)[part]) == pytest.approx(0.9, abs=0.045)
    assert np.corrcoef(upper - lower, last)[0, 1] > 0.95


def test_held_out_errors_correct_a_models_spread_by_horizon_and_by_level():
    random = np.random.default_rng(0)
    steps, level = random.integers(1, 7, 40_000), random.uniform(1, 5, 40_000)
    truth, evidence = (
        level * (1 + np.sqrt(steps) * random.laplace(size=40_000)),
        np.column_stack([0 * level + 1, steps]),
    )
    lower, upper = ForecastProfile.fit(truth[::2], level[::2], evidence[::2]).bounds(level, evidence, 0.9)
    covered = (lower <= truth) & (truth <= upper)
    for groups in steps - 1, level.astype(int) - 1:
        assert np.bincount(groups, covered) / np.bincount(groups) == pytest.approx(0.9, abs=0.02)


def test_the_guides_job_trains_and_then_forecasts_later_months(tmp_path, capsys):
    x, y = draw("error", np.random.default_rng(0), 126, rho=0.8)
    job = yaml.safe_load(blocks("panels.md#time-series", "yaml")[0])
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    for mode, ahead, day in ("train", 6, "2025-01-02"), ("score", 4, "2025-03-02"), ("both", 3, "2025-04-02"):
        nodes = table(x, open_ended(y, ahead), MONTHS).rename_columns(["month", "price", "sales"])
        pq.write_table(nodes, tmp_path / "sales.parquet")
        assert main(["run", str(tmp_path / "job.yaml"), "--mode", mode, "--as-of", day]) == 0
    assert "(p < 0.01), errors last from one period to the next" in capsys.readouterr().out
    job = {"output": {"database": str(tmp_path / job["output"]["database"])}}
    months, widths = zip(
        *query(job, "SELECT month, upper - lower FROM forecasts ORDER BY as_of, 1 LIMIT 4"), strict=True
    )
    assert months == tuple(date(2025, month, 1) for month in (3, 4, 5, 6))
    assert widths[0] < widths[1] < widths[2]
    assert query(job, "SELECT DISTINCT method FROM kinscore_coefficients") == [("time_blocks",)]
    assert query(job, "SELECT count(lower) FROM kinscore_metrics WHERE model = 'ar_error' AND metric = 'rmse'") > [(2,)]
    (verdict,) = query(job, "SELECT DISTINCT note[-9:] FROM kinscore_diagnostics WHERE statistic = 'verdict'")
    assert verdict == ("ar_error.",)
    reports = [page.read_text() for page in tmp_path.rglob("*.html")]
    assert any("time_blocks bootstrap" in page and "durbin_watson" in page for page in reports)
    (held_out, in_sample), *_ = (page.split("The fit to all", 1) for page in reports if "The fit to all" in page)
    assert ">aic<" in in_sample
    assert ">aic<" not in held_out


def test_the_guides_library_example_runs():
    names = {}
    exec("".join(blocks("panels.md#time-series", "python")), names)
    assert names["fitted"].estimates["rho"] == pytest.approx(0.7, abs=0.1)
    assert isinstance(names["forecasts"], pa.Table)
    assert len(names["forecasts"]) == 5
