import numpy as np
import pyarrow as pa
import pytest

from kinscore import fit
from kinscore.errors import DataError, JobError
from kinscore.loading import load

NODES = """from (values (1, 1.0, 2, true), (2, 2.0, 1, true), (3, 3.0, 1, true), (4, 4.0, 0, true),
    (5, 5.0, -1, false), (6, null, null, true), (7, null, 1, null)) t(id, y, w, open)"""


def test_rows_left_out_of_training_keep_their_labels_as_evidence(load_sql):
    data = load_sql(NODES, train={"where": "open -- a comment", "weight": "W"})
    assert data.weight[:5].tolist() == [2, 1, 1, 0, 0]
    assert (data.training_rows.tolist(), data.counts["labels"]) == ([0, 1, 2], 5)


@pytest.mark.parametrize(
    ("score", "ids"), [("unlabelled", [6, 7]), ("all", [1, 2, 3, 4, 5, 6, 7]), ({"where": "open and id > 3"}, [4, 6])]
)
def test_rows_to_score(load_sql, score, ids):
    data = load_sql(NODES, score=score)
    assert data.ids.filter(data.scored).to_pylist() == ids


def test_nothing_to_score_is_said_plainly(load_sql, caplog):
    caplog.set_level("INFO")
    assert not load_sql(NODES, score={"where": "false"}).scored.any()
    assert "nothing to score" in caplog.text


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"train": {"weight": "w"}}, DataError, r'train.weight: column "w" has 1 negative value \(first: id 5'),
        ({"train": {"where": "id < 3"}}, DataError, "leaves 2 of the 5 labels"),
        ({"train": {"where": "opne"}}, JobError, "train.where: .*opne"),
        ({"score": {"where": "w"}}, JobError, "score.where: must be true or false"),
        ({"score": {"where": "where open"}}, JobError, "score.where: must be one SQL condition"),
        ({"score": {"where": "true; drop table t"}}, JobError, "score.where: must be one SQL condition"),
        ({"features": ["opne"]}, JobError, 'no column "opne". Did you mean "open"'),
        ({"feature": []}, JobError, 'Did you mean "features"'),
    ],
)
def test_a_mistake_is_named(load_sql, keywords, error, message):
    with pytest.raises(error, match=message):
        fit(load_sql(NODES, **keywords))


def test_odd_column_names_stay_text():
    names = ['a "b".c', "x); drop table t; --", "{source} $as_of ?", "É", "row", "target"]
    table = pa.table({name: np.array([3.0, 1.0, 2.0]) * (index + 1) for index, name in enumerate(names)})
    table = table.append_column("the.id", [[3, 1, 2]]).append_column("id", [[1, 2, 3]])
    edges = {"table": pa.table({'"': [1], "src": [2]}), "src": '"', "dst": "src"}
    data = load(nodes={"table": table, "id": "THE.ID"}, edges=edges, target=names[0], features=names[1:])
    assert (data.keys.column_names, data.target.tolist()) == (["the.id"], [1, 2, 3])
    assert [data.features.columns[name][0].as_py() for name in names[1:]] == [2, 3, 4, 5, 6]
    assert data.graph.degrees.tolist() == [1, 1, 0]


def test_a_stream_that_can_be_read_once_is_a_source():
    nodes = pa.table({"id": pa.array(["b", "a", "c"]).dictionary_encode(), "y": [2.0, 1.0, 3.0]})
    edges = {"table": pa.table({"src": ["a"], "dst": ["d"]}).to_reader(), "unknown_ids": "keep"}
    data = load(nodes=nodes.to_reader(), edges=edges, target="y", features=[])
    assert (data.ids.to_pylist(), data.graph.degrees.tolist()) == (list("abcd"), [1, 0, 0, 1])


def test_columns_that_differ_only_in_case_are_not_confused():
    table = pa.table({"id": [1, 2, 3], "y": [1.0, 2.0, 3.0], "Y": [4.0, 5.0, 7.0]})
    with pytest.raises(DataError, match="differ only in letter case"):
        load(nodes=table, target="Y", features=[])
