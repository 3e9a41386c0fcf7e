"""Positions and blocks keep their meaning from one run to the next."""

from dataclasses import replace
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import pdist

import kinscore
from kinscore.errors import DataError, JobError
from kinscore.models.links import Layout
from kinscore.models.links.positions import aligned, positions_schema, positions_table
from kinscore.stages.positions import Alignment
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.store import Condition
from tests.links.graphs import link_data
from tests.support.stores import STORES, day, duckdb_file, rows, write

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(12, 3))
TURN = np.linalg.qr(RANDOM.normal(size=(3, 3)))[0]
PAIRS = pa.table({"src": [1], "dst": [2]})


def nodes(ids):
    return replace(link_data(len(ids), [], []), keys=pa.table({"id": ids}))


def points(table):
    return np.array(table["position"].to_pylist())


def numbered(ids):
    return nodes(pa.array([UUID(int=each).bytes for each in ids], pa.uuid()))


@pytest.mark.parametrize("is_by_distance", [False, True])
def test_new_nodes_land_where_they_would_have_been(is_by_distance):
    monday = positions_table(nodes(range(9)), Layout(POINTS[:9]))
    tuesday = positions_table(nodes(range(2, 12)), Layout(POINTS[2:] @ TURN + 5 * is_by_distance))
    assert points(aligned(tuesday, monday, is_by_distance)) == pytest.approx(POINTS[2:])


@pytest.mark.parametrize(("before", "now"), [(3, 2), (2, 3)])
def test_other_dimensions_change_no_product_of_positions_and_never_shorten_them(before, now, caplog):
    data, own = nodes(range(12)), POINTS[:, :now][:, ::-1] + 1
    found = points(aligned(*(positions_table(data, Layout(each)) for each in (own, POINTS[:, :before]))))
    assert found.shape == (12, 3)
    assert found @ found.T == pytest.approx(own @ own.T)
    assert ("must be fitted again" in caplog.text) == (now > before)


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("000011122", "222200011", "000011122"),
        ("000001111", "111220000", "000221111"),
        ("000011122", "111100000", "000011111"),
        ("0000011122", "0000011222", "0000011222"),
    ],
)
def test_blocks_keep_their_numbers_when_they_split_or_merge(before, now, expected):
    before, now = (Layout(blocks=np.array(list(each), int)) for each in (before, now))
    data = nodes(range(len(expected)))
    assert "".join(map(str, aligned(positions_table(data, now), positions_table(data, before))["block"])) == expected


def test_blocks_of_strangers_get_new_numbers():
    earlier = positions_table(nodes(range(3)), Layout(POINTS[:3], np.array([0, 0, 1])))
    found = aligned(positions_table(nodes([7, 8]), Layout(POINTS[3:5], np.array([0, 1]))), earlier)
    assert found["block"].to_pylist() == [2, 3]
    assert pdist(points(found)) == pytest.approx(pdist(POINTS[3:5]))


def test_an_id_with_the_name_of_a_column_is_refused():
    with pytest.raises(JobError, match='own column "Block"'):
        positions_schema(replace(nodes([1]), keys=pa.table({"Block": [1]})))


def publish(sink, number, data, layout):
    alignment = Alignment("j", day(number), table := positions_table(data, layout))
    write(sink, f"m{number}", number, PAIRS, side={"positions": table}, revise=alignment)
    return alignment


def written(sink, number):
    types = pa.schema({"position": pa.list_(pa.float64())})
    columns, where = ["id", "position", "block"], [Condition("as_of", "=", day(number))]
    found = sink.read("positions", "j", columns, where, types)
    return found.take(np.argsort([str(each) for each in found["id"].to_pylist()]))


@pytest.mark.parametrize("store", [name for name in STORES if name != "duckdb"])
def test_every_other_store_gives_the_last_positions_back(store, request):
    sink, blocks = STORES[store](request.getfixturevalue).sink(), np.arange(12) % 3
    publish(sink, 1, numbered(range(9)), Layout(POINTS[:9], blocks[:9]))
    assert publish(sink, 2, numbered(range(2, 12)), Layout(POINTS[2:] @ TURN, 2 - blocks[2:])).numbers == [2, 1, 0]
    assert points(found := written(sink, 2)) == pytest.approx(POINTS[2:])
    assert found["block"].to_pylist() == blocks[2:].tolist()


def test_the_terms_outlast_other_models_and_backfills_and_no_number_is_used_twice(tmp_path):
    sink, data = duckdb_file(tmp_path).sink(), nodes(range(4))
    publish(sink, 2, data, Layout(POINTS[:4], np.array([0, 0, 0, 1])))
    publish(sink, 3, data, Layout(blocks=np.zeros(4, int)))
    for number in (4, 1):
        alignment = Alignment(
            "j", day(number), positions_table(data, Layout(POINTS[:4] @ TURN, np.array([1, 0, 0, 0])))
        )
        assert points(found := alignment(sink)["positions"]) == pytest.approx(POINTS[:4])
        assert found["block"].to_pylist() == [2, 0, 0, 0]


def test_merged_positions_are_each_ids_latest(tmp_path):
    sink = replace(duckdb_file(tmp_path).sink(), policy=Policy("merge", ("src", "dst")))
    for number, ids in enumerate(([1, 2], [2, 3])):
        publish(sink, number, nodes(ids), Layout(POINTS[:2]))
    assert rows(sink, side="_positions") == [(1, "m0"), (2, "m1"), (3, "m1")]


def test_a_position_that_is_kept_as_text_can_be_read_as_a_vector():
    def load(values):
        table = pa.table({"id": [1, 2], "y": [0.5, 1.5], "position": values})
        return kinscore.load(nodes=table, relations={}, target="y", features=[{"position": "vector"}])

    assert load(["[1.5,-2e-3]", None]).features.columns["position"].to_pylist() == [pytest.approx([1.5, -0.002]), None]
    for values in (["near", "far"], [1, 2]):
        with pytest.raises(DataError, match=r"near|a vector is a list"):
            load(values)
