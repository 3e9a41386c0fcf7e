import duckdb
import pyarrow as pa
import pytest

import kinscore
from kinscore.data.targets import check_labels
from kinscore.errors import DataError, JobError

LISTS = [["b"], [], None, ["c", "a", "c"]]
TREE = {"label": ["a", "b", "c", "d"], "parent": [None, "a", None, "b"]}


def load(lists=LISTS, tree=None, **keywords):
    nodes = pa.table({"id": range(len(lists)), "y": lists, "z": range(len(lists))})
    return kinscore.load(
        **{"nodes": nodes, "target": "y", "features": [], "hierarchy": tree and pa.table(tree)} | keywords
    )


def sets(data):
    marks = iter(data.task.as_columns(data.target[data.labelled]) > 0)
    return [data.task.labels.filter(next(marks)).to_pylist() if is_known else None for is_known in data.labelled]


def test_null_is_unknown_an_empty_list_is_known_and_ancestors_are_added():
    assert sets(load()) == [["b"], [], None, ["a", "c"]]
    data = load(tree=TREE)
    assert (sets(data), data.task.labels.to_pylist()) == ([["a", "b"], [], None, ["a", "c"]], list("abcd"))
    assert data.scored.tolist() == [False, False, True, False]


def test_integers_match_a_data_frames_floats_and_roots_need_no_rows():
    data = load([[10], [9], []], {"label": [10, 10], "parent": [2.0, 9.0]})
    assert sets(data) == [[2, 9, 10], [9], []]
    assert sets(load([[1], [], []], {"label": [1], "parent": ["all"]}))[0] == ["1", "all"]


def test_json_text_is_a_list_and_a_hierarchy_may_be_a_query(tmp_path):
    duckdb.connect(tmp_path / "w.duckdb").close()
    hierarchy = {
        "database": tmp_path / "w.duckdb",
        "sql": "SELECT 'é' AS kid, 'x' AS up",
        "label": "kid",
        "parent": "up",
    }
    assert sets(load(['["\\u00e9"]', "[]", None, '["x"]'], hierarchy=hierarchy)) == [["x", "é"], [], None, ["x"]]


def test_a_csv_holds_lists_in_brackets_or_with_a_separator(tmp_path):
    file, start = (
        tmp_path / "n.csv",
        'id,y\n1,"[""\\u00e9"", ""a, b""]"\n2,"[\'x\', \'a, b\']"\n3,"[x, z]"\n4,[]\n5,\n6,',
    )
    file.write_text(start + "z | x\n")
    data = load(nodes={"path": file, "csv": {"list_separator": "|"}})
    assert sets(data) == [["a, b", "é"], ["a, b", "x"], ["x", "z"], [], None, ["x", "z"]]
    for cell in "z|x", "['z' 'x']", "[1 2]":
        file.write_text(f"{start}{cell}\n")
        with pytest.raises(DataError, match=r"line 7 .* not a list.*list_separator"):
            load(nodes=file)


def test_a_csv_hierarchy_merges_spellings_and_keeps_a_last_root_that_looks_like_a_note(tmp_path):
    (tmp_path / "h.csv").write_text("label;parent\narts;NULL\njazz;arts\nJAZZ;cafe\u0301\ncafe\u0301;\nlocal news;\n")
    data = load([["jazz"], ["local news"], []], hierarchy=tmp_path / "h.csv")
    assert sets(data) == [["arts", "caf\u00e9", "jazz"], ["local news"], []]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"tree": TREE | {"parent": ["d", "a", "a", "b"]}}, DataError, "own ancestor: 'a' → 'd' → 'b' → 'a'"),
        ({"tree": TREE | {"parent": [None, "A", None, "b"]}}, DataError, "without a row of their own: 'A'"),
        ({"tree": TREE | {"label": ["a", "b", "x", "d"]}}, DataError, "1 label that the hierarchy lacks: 'c'"),
        ({"tree": TREE | {"label": ["a", "b", "c", None]}}, DataError, "hierarchy.label.* NULL or empty in 1 row"),
        ({"lists": [["a"], [None], []]}, DataError, r"NULL or empty label \(first: id 1\)"),
        ({"lists": ["[]", "a", "[]"], "task": "multilabel"}, DataError, "not arrays.*id 1"),
        ({"lists": [[0.5]] * 3}, DataError, "list of text or of integers"),
        ({"lists": [["a"]] * 3}, DataError, "the same labels in every row"),
        ({"lists": [list(range(100_001)), [], []]}, DataError, "over the limit of 100,000"),
        ({"lists": [list(range(50_001))] + [[]] * 10_000}, DataError, "limit of 500,000,000 pairs"),
        ({"target": ["y", "z"]}, JobError, "must be a job's only target"),
        ({"labels": "positive_only"}, JobError, "positive_only is for classification"),
        ({"tree": TREE, "transform": "log"}, JobError, "hierarchy is for multilabel"),
        ({"tree": TREE, "nodes": {"path": "n.csv", "time": "t"}}, JobError, "a panel's target cannot be a list"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_cannot_be_learnt_is_explained(keywords, error, message):
    with pytest.raises(error, match=message):
        check_labels(load(**keywords))


def test_later_data_is_read_in_the_models_labels(caplog):
    task = load(tree=TREE).task.without_rows()
    assert sets(load([["d", "new"], ["new"], None, ["c"]]).under(task)) == [["a", "b", "d"], [], None, ["c"]]
    assert "such as 'new'" in caplog.text
    assert sets(load([None, None]).under(task)) == [None, None]
    for other, message in ([["x"], ["y"]], "none of the labels"), (["a", "b"], "task: multilabel"):
        with pytest.raises(DataError, match=message):
            load(other).under(task)


def test_the_gene_ontology_loads_as_it_is(shared):
    files = {name: shared / "data" / "yeast_eisen_go" / f"{name}.parquet" for name in ("nodes", "hierarchy")}
    data = kinscore.load(**files, target="functions", features=[])
    assert data.task.as_sparse(data.target).shape == (2418, 3573)
    assert len(data.task.hierarchy.levels[0]) == 3
