import numpy as np
import pyarrow as pa
import pytest

from kinscore import fit
from kinscore.data import PositiveOnly
from kinscore.errors import DataError, JobError
from kinscore.loading import load
from tests.loading.panels import keywords, world


def load_cases(values, **options):
    nodes = pa.table({"id": range(len(values)), "y": values, "w": np.arange(len(values)) + 1})
    return load(nodes=nodes, target="y", features=[], **{"labels": "positive_only"} | options)


@pytest.mark.parametrize(
    ("case", "others", "positive"),
    [
        (True, [None, False], None),
        (1, [0, None], None),
        (1.0, [np.nan, 0.0], None),
        ("fraud", [None, None], None),
        ("fraud", ["open", "cleared"], "fraud"),
        (2, [0, 1], 2),
    ],
)
def test_every_row_but_a_confirmed_case_is_unlabelled(case, others, positive):
    data = load_cases([case] * 3 + others, positive=positive, prior=0.7)
    np.testing.assert_array_equal(data.target, [1, 1, 1, np.nan, np.nan])
    assert (type(data.task), data.task.prior, data.task.classes.to_pylist()) == (PositiveOnly, 0.7, [False, True])
    assert [data.counts[name] for name in ("labels", "training_rows", "rows_to_score")] == [3, 5, 2]


def test_unlabelled_rows_are_chosen_and_weighed_too():
    assert load_cases([True] * 3 + [None] * 2, train={"where": "id < 4", "weight": "w"}).weight.tolist() == [
        1,
        2,
        3,
        4,
        0,
    ]


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        ([True] * 3 + [None], {"labels": None}, DataError, "one class.*set labels: positive_only"),
        ([True, True, False], {}, DataError, "2 confirmed cases, and a fit needs 3"),
        ([None] * 3, {"positive": "fraud"}, DataError, "0 confirmed cases"),
        ([True] * 3, {}, DataError, "none to compare them with"),
        ([True] * 3 + [None], {"train": {"where": "id > 0"}}, DataError, "train: leaves 2 of the 3"),
        (["a", "b", "c"], {}, JobError, "the values 'a', 'b', 'c'. Add positive"),
        (["no"] * 3 + [None], {}, JobError, "Add positive"),
        (["a", "b", "c"], {"positive": "d"}, JobError, "positive: 'd' is not one of"),
    ],
)
def test_a_mistake_is_named(values, options, error, message):
    with pytest.raises(error, match=message):
        fit(load_cases(values, **options))


def test_a_panel_that_dates_only_its_cases_is_told_what_to_do():
    nodes = [row if row["y"] else row | {"settled": None} for row in world()["nodes"]]
    with pytest.raises(DataError, match="give the other rows a known_at too, or use horizon"):
        fit(load(**keywords({"nodes": nodes}, known_at=True, labels="positive_only")))
