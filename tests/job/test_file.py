import pytest

from kinscore.errors import JobError
from kinscore.job import parse_data, read_job_file


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "job.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_job_file(tmp_path / "job.yaml")

    return read


def test_names_stay_as_they_were_written(read):
    names = ["on", "no", "007", "1.10", "1e3", "0x1F", "1_000", "12:30", "2024-01-01", "2024", "0.5", ".inf"]
    raw = read(f"nodes: n\ntarget: off\npositive: yes\nfeatures: [{', '.join(names)}, {{010: category}}]")
    spec = parse_data(raw)
    assert [feature.name for feature in spec.features] == [*names, "010"]
    assert (spec.target, spec.positive) == ("off", "yes")


def test_yes_is_a_boolean_where_one_is_wanted(read):
    assert parse_data(read("{nodes: n, edges: {path: e, directed: yes}, target: y, features: []}")).edges.directed


def test_anchors_and_a_byte_order_mark(read):
    raw = read("\ufeffnodes: &db {database: w, table: n}\nedges: {<<: *db, table: e}")
    assert raw["edges"] == {"database": "w", "table": "e"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
BAD_FILES = {
    'line 2: the key "target" is given twice': "target: a\ntarget: b",
    'the key "id" is given twice': "nodes: {id: a, id: b}",
    "in quotes": "seed: {{ params.seed }}",
    "line 1": "features: [a, b",
    "must hold a mapping": "",
    "constructor": "name: !!python/name:os.getcwd",
    "UTF-8": b"name: caf\xe9 x",
    "1 MiB": "#" * (2**20 + 1),
    "100,000 values": BOMB,
    "aliases": "a: &a [*a]",
    "line 16: the job is over": "a0: &a0 {k: v}\n"
    + "".join(f"a{at + 1}: &a{at + 1} {{<<: [*a{at}, *a{at}]}}\n" for at in range(60)),
    "10,000,000 characters": f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]",
    "32 levels": "a: " + "[" * 100_000,
    "levels of nesting": f"a: &a {'[' * 20}{']' * 20}\nb: {'[' * 20}*a{']' * 20}",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused(read, message):
    with pytest.raises(JobError, match=message):
        read(BAD_FILES[message])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(JobError, match=r"absent\.yaml: No such file"):
        read_job_file(tmp_path / "absent.yaml")
