"""Segments in the library. Each is held to the same call on that segment's rows alone."""

import logging
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import kinscore
from kinscore.artifacts import fingerprint
from kinscore.data.segments import keyed_counts, segment_name, split_counts
from kinscore.errors import DataError, JobError
from tests.support.segments import countries, only

pytestmark = pytest.mark.usefixtures("few_trees", "quick_diagnostics")

NODES, EDGES = countries({"DE": 90, "FR": 70, None: 50, "LI": 1})
RANDOM = np.random.default_rng(1)
Y = NODES["y"].to_numpy()
LINKS = {"table": EDGES, "unknown_ids": "drop"}
LOGINS = pa.table({"id": RANDOM.integers(0, 211, 300), "device": RANDOM.integers(0, 60, 300)})
NETWORKS = pa.table({"device": np.arange(60), "network": np.arange(60) // 2})


def with_columns(**columns):
    return pa.table(dict(zip(NODES.column_names, NODES.columns, strict=True)) | columns)


def panel():
    """Every tenth id moves to DE for the last two months."""
    months = []
    for month in range(1, 6):
        moved = pc.if_else((np.arange(len(Y)) % 10 == 0) & (month > 3), "DE", NODES["country"])
        y = NODES["truth"].to_numpy() + RANDOM.normal(size=len(Y))
        months.append(with_columns(country=moved, y=y, month=[date(2024, month, 1)] * len(Y)))
    return pa.concat_tables(months)


DATED = EDGES.append_column("at", [[date(2024, 1 + row % 4, 9) for row in range(len(EDGES))]])
SHARED = {
    "shop": {"same": "shop"},
    "near": {"nearest": 3, "coordinates": ["east", "x"]},
    "net": {
        "through": LOGINS,
        "node": "id",
        "via": "device",
        "then": {"through": NETWORKS, "key": "device", "via": "network"},
    },
}
CASES = {
    "two hops": (NODES, {"edges": LINKS | {"hops": [1, 2]}}),
    "relations": (NODES, {"relations": SHARED | {"before": {"previous": 2, "order": "east"}}}),
    "tables": (NODES, {"tables": {"logins": {"table": LOGINS, "node": "id", "features": ["device"]}}}),
    "targets": (
        with_columns(big=pa.array(Y > 0, mask=np.roll(np.isnan(Y), 1) | np.isnan(Y))),
        {"target": ["y", "big"]},
    ),
    "labels": (with_columns(y=[None if v != v else ["a"] * bool(v > 0) + ["b"] * bool(v < 1) for v in Y]), {}),
    "cases": (with_columns(y=Y > 0.5), {"labels": "positive_only"}),
    "panel": (
        panel(),
        {"edges": LINKS | {"table": DATED, "time": "at", "window": "70 days"}, "relations": SHARED}
        | {"horizon": "1 month", "as_of": "2024-05-02"},
    ),
}


def load(nodes=NODES, **keys):
    nodes = {"table": nodes} | ({"time": "month"} if "horizon" in keys else {})
    return kinscore.load(**{"nodes": nodes, "edges": LINKS, "target": "y", "features": ["x"]} | keys)


@pytest.mark.parametrize("case", CASES)
def test_a_segment_scores_as_it_does_alone(case):
    nodes, keys = CASES[case]
    model = "neighbour_vote" if case in ("labels", "cases") else "slx" if case != "targets" else "linear"
    data = load(nodes, partition_by="country", **keys)
    fitted = kinscore.fit(data, model, folds=2)
    scores = fitted.score(data)
    assert list(fitted.withheld) == ["LI"]
    for country in "DE", None:
        alone = load(only(nodes, country), **keys)
        expected = kinscore.fit(alone, model, folds=2).score(alone)
        assert len(expected) > 5
        assert only(scores, country).drop_columns("country").equals(expected)


def test_diagnostics_metrics_and_coefficients_are_those_of_each_segment_alone():
    data, alone = load(partition_by="country"), load(only(NODES, "FR"))
    whole, own = kinscore.validate(data, "slx", folds=2), kinscore.validate(alone, "slx", folds=2)
    pairs = (kinscore.diagnose(data), kinscore.diagnose(alone)), (whole.metrics, own.metrics)
    for table, expected in *pairs, (whole.coefficients, own.coefficients):
        assert table["segment"].unique().to_pylist() == ["DE", "FR", "NULL"]
        assert only(table, "FR", "segment").drop_columns("segment").equals(expected)


def test_a_saved_model_scores_the_segments_it_knows_and_names_the_others(tmp_path, caplog):
    data = load(partition_by="country")
    fitted = kinscore.fit(data, "linear", folds=2)
    assert fitted["DE"].estimates["x"] > 0.5 > -0.5 > fitted["FR"].estimates["x"]
    fitted.save(tmp_path)
    saved = kinscore.load_model(tmp_path)
    later = load(with_columns(country=pc.replace_substring(NODES["country"], "FR", "IT")), partition_by="country")
    caplog.clear()
    scores = saved.score(later)
    assert set(scores["country"].to_pylist()) == {"DE", None}
    assert "Segment IT: The model has no fit for it." in caplog.text
    assert only(scores, "DE").equals(fitted["DE"].score(data["DE"]))
    assert saved["DE"].score(later["DE"]).equals(only(scores, "DE"))
    with pytest.raises(DataError, match="with the same partition_by"):
        saved.score(load())
    with pytest.raises(JobError, match=r'takes one segment.*data\["DE"\]'):
        saved["DE"].score(later)


def test_a_segment_with_two_of_three_classes_has_the_same_columns_as_the_rest():
    third = (Y > 1) & np.asarray(pc.equal(NODES["country"], "DE").fill_null(False))
    plans = pa.array(np.where(third, "gold", np.where(Y > 0, "plus", "free")), mask=np.isnan(Y))
    data = load(with_columns(y=plans), partition_by="country")
    scores = kinscore.fit(data, "linear", folds=2).score(data)
    assert "probability" not in scores.column_names
    assert set(only(scores, "FR")["prediction"].to_pylist()) == {"free", "plus"}


def test_links_between_segments_are_counted_and_too_many_are_refused():
    country = np.array(NODES["country"].fill_null("").to_pylist())
    crossing = (country[EDGES["src"].to_numpy()] != country[EDGES["dst"].to_numpy()]).sum()
    counts = load(partition_by="country").counts
    assert counts["crossing_edges"] == crossing > 0
    assert sum(counts[key] for key in ("links", "crossing_edges", "self_loops", "merged_edges")) == len(EDGES)
    with pytest.raises(DataError, match=r"link two segments.*not independent.*edges\.crossing"):
        load(partition_by="shop")
    assert load(partition_by="shop", edges=LINKS | {"crossing": "drop"}).counts["segments"] == 12


def test_several_columns_keep_their_types_and_the_order_of_rows_does_not_matter():
    nodes = with_columns(since=pc.if_else(pc.less(NODES["id"], 100), date(2020, 1, 1), date(2021, 1, 1)))
    data = load(nodes, partition_by=["Country", "since"])
    assert data.values.schema == pa.schema({"country": pa.string(), "since": pa.date32()})
    assert len(data["DE", date(2020, 1, 1)]) == len(only(nodes.slice(0, 100), "DE"))
    shuffled = load(nodes.take(RANDOM.permutation(len(nodes))), partition_by=["Country", "since"])
    assert fingerprint(shuffled) == fingerprint(data)


def test_odd_values_have_distinct_names_of_one_line_that_the_counts_give_back():
    odd = [None, "NULL", "", " ", "a", "a, b", '"a"', "a].b", "a\\", "\n", "\x1f", "\u2028", "é", "x" * 200, "x" * 201]
    names = [segment_name(each) for each in (*([one] for one in odd), *((a, b) for a in odd for b in odd))]
    assert len(set(names[: len(odd)])) == len(odd)
    assert len(set(names[len(odd) :])) == len(odd) ** 2
    for name in names:
        assert name.isprintable()
        assert split_counts({"links": 2} | keyed_counts(name, {"a].b": 1})) == ({"links": 2}, {name: {"a].b": 1}})


def test_a_warning_names_its_segment_and_is_not_repeated_for_ever(caplog):
    nodes, edges = countries(dict.fromkeys(range(20), 8), crossing=0)
    near = {"near": {"nearest": 2, "coordinates": ["y2", "x"]}}
    with caplog.at_level(logging.INFO, "kinscore"):
        load(nodes.append_column("y2", nodes["y"]), edges=edges, relations=near, partition_by="country")
    said = [line for line in caplog.messages if "a coordinate is NULL" in line]
    assert len(said) == 5
    assert said[0].startswith("Segment ")
    assert said[-1].endswith("are not logged.")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"partition_by": "y"}, "is the target"),
        ({"partition_by": ["shop", "SHOP"]}, "listed twice"),
        ({"partition_by": "contry"}, 'partition_by: .*Did you mean "country"'),
        ({"partition_by": "country", "edges": LINKS | {"unknown_ids": "keep"}}, "in no segment"),
        (
            {"partition_by": "country", "task": "links", "target": None},
            "partition_by: is not for a job with task: links",
        ),
    ],
)
def test_a_job_that_cannot_have_segments_is_refused(keys, message):
    with pytest.raises(JobError, match=message):
        load(**keys)


def test_too_many_segments_or_none_that_can_be_fitted_is_an_error():
    with pytest.raises(DataError, match="2,001 segments, over the limit of 2,000"):
        load(countries({"DE": 2001})[0], partition_by="id")
    with pytest.raises(DataError, match=r"(?s)no segment can be scored.*a segment needs 10.*15 more"):
        kinscore.fit(load(NODES.slice(0, 20), edges=None, partition_by="id"))
