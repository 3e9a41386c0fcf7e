"""The stated limits are the real ones, and input past them leaves nothing behind."""

from pathlib import Path

import pytest
from scipy.sparse import csr_array

from kinscore.cli import main
from kinscore.data.encoding import MAX_LEVELS
from kinscore.errors import DataError
from kinscore.graph import orders, spatial
from kinscore.job import candidates, durations, file, job
from kinscore.linalg import product
from kinscore.loading import labels, periods
from tests.support.limits import LIMITS, write_job

SIZES = {name: limit.size for name, limit in LIMITS.items()}
STATED = {
    "Nodes": [SIZES["nodes"]],
    "Rows of an edge list": [SIZES["edges"], SIZES["nodes"]],
    "Periods": [periods.MAX_PERIODS],
    "A panel's links": [periods.MAX_ENTRIES],
    "Pairs": [orders.MAX_PAIRS, spatial.MAX_PAIRS],
    "Links that": [periods.MAX_ENTRIES],
    "Combinations": [candidates.MAX_CANDIDATES],
    "Classes": [SIZES["classes"]],
    "Labels": [SIZES["labels"], labels.MAX_CELLS],
    "Categories": [MAX_LEVELS],
    "Columns": [SIZES["columns"]],
    "Durations": [durations.MAX_YEARS],
    "`name`": [job.MAX_NAME],
    "Job file": [SIZES["bytes"], SIZES["values"], file.MAX_CHARACTERS, SIZES["nesting"]],
}


def test_the_table_of_limits_has_the_codes_numbers():
    lines = (Path(__file__).parent.parent / "docs/limits.md").read_text().splitlines()
    for start, numbers in STATED.items():
        (line,) = (line for line in lines if line.startswith(f"| {start}"))
        assert {f"{number:,}" for number in numbers} <= {word.rstrip(",;") for word in line.split()}, line


@pytest.mark.parametrize("name", [name for name in LIMITS if name not in ("nodes", "bytes")])
def test_a_limit_is_exact_and_nothing_is_written_past_it(name, tmp_path, capsys):
    limit = LIMITS[name]
    assert main(["check", str(write_job(tmp_path / "at", limit, limit.size))]) == (2 if limit.at else 0)
    assert (limit.at or "") in capsys.readouterr().err
    past = write_job(tmp_path / "past", limit, limit.size + 1)
    before = {*past.parent.iterdir()}
    assert main(["run", str(past)]) == 2
    assert limit.past in capsys.readouterr().err
    assert {*past.parent.iterdir()} == before


def test_positions_of_links_never_wrap_around(monkeypatch):
    monkeypatch.setattr(product, "MAX_ENTRIES", 3)
    one_way = csr_array([[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    assert product.compact(one_way).nnz == 2
    with pytest.raises(DataError, match="over the limit of 3"):
        product.compact(one_way + one_way.T)
