import numpy as np
import pyarrow as pa
import pytest

from kinscore.errors import DataError, JobError
from kinscore.loading import load

NODES = pa.table(
    {"id": [1, 2, 3, 4], "y": [1.0, 2.0, 3.0, None], "street": ["a", "a", None, None], "tags": [["a"]] * 4}
)
USES = {"through": pa.table({"who": [1, 1, 3, 9, 4], "card": [7.0, 7.0, 7.0, 7.0, None]}), "node": "who", "via": "card"}


def load_with(nodes=NODES, **keywords):
    return load(nodes=nodes, target="y", features=[], **keywords)


def test_each_relation_has_its_name_strength_and_counts(caplog):
    caplog.set_level("INFO")
    relations = {"Card": USES | {"strength": 2}, "card": {"same": "street"}, "more": pa.table({"src": [1], "dst": [1]})}
    data = load_with(edges=pa.table({"src": [1, 2, 2], "dst": [2, 3, 2]}), relations=relations)
    assert data.strengths == {"edges": 1, "Card": 2, "card": 1, "more": 1}
    assert [data.counts[f"relations.{name}.links"] for name in data.relations] == [2, 1, 1, 0]
    assert (data.counts["links"], data.counts["self_loops"], data.counts["relations.more.self_loops"]) == (4, 2, 1)
    assert [data.counts[f"relations.Card.{name}"] for name in ("rows", "unknown_id_rows", "rows_without_value")] == [
        5,
        1,
        1,
    ]
    assert "relations.Card: 1 of 5 rows have an id that is NULL or not among the nodes" in caplog.text


def test_ids_that_one_relation_keeps_are_nodes_of_every_relation():
    keeping = {"table": pa.table({"src": [2], "dst": [9]}).to_reader(), "unknown_ids": "keep"}
    data = load_with(relations={"card": USES, "street": {"same": "street"}, "calls": keeping})
    assert [each.degrees.tolist() for each in data.relations.values()] == [
        [2, 0, 2, 0, 2],
        [1, 1, 0, 0, 0],
        [0, 1, 0, 0, 1],
    ]


def test_a_chain_matches_keys_of_other_types_where_that_is_exact():
    uses = USES | {"through": pa.table({"who": ["1", "2", "3", "4"], "card": [7.0, 8.0, 9.0, 9.5]})}
    shops = {"through": pa.table({"card": ["7", "8", "009", "9"], "shop": [1, 1, 1, 2]}), "key": "card", "via": "shop"}
    towns = {"through": pa.table({"shop": [1, 2], "town": ["x", "x"]}), "key": "shop", "via": "town"}
    data = load_with(relations={"shop": uses | {"then": shops}, "town": uses | {"then": shops | {"then": towns}}})
    assert [each.degrees.tolist() for each in data.relations.values()] == [[1, 1, 0, 0], [2, 2, 2, 0]]


@pytest.mark.parametrize(
    ("kept", "placeholder", "ignore"),
    [
        ("'a'", "''", ""),
        ("'UNKNOWN' collate nocase", "'unknown'", "unknown"),
        ("'a'", "'it''s $as_of {x}'", "it's $as_of {x}"),
        ("7", "-1", -1),
        ("7::hugeint", "0", 0),
        ("1.5::double", "0", 0),
        ("1.5::float", "0.1::float", 0.1),
        ("1.5::double", "'nan'::double", "x"),
        ("1.50", "0.00", 0),
        ("true", "false", False),
        ("date '2024-01-01'", "date '1900-01-01'", "1900-01-01"),
        ("'a'::blob", "'b'::blob", "b"),
    ],
)
def test_a_value_of_any_type_is_shared_or_ignored(load_sql, kept, placeholder, ignore):
    nodes = f"select range id, range / 2 y, if(range < 2, {kept}, {placeholder}) v from range(4)"
    assert load_sql(nodes, relations={"r": {"same": "v", "ignore": [ignore]}}).graph.degrees.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("placeholder", ["unknown", "ZZ99 9ZZ"])
@pytest.mark.parametrize("kind", ["same", "through"])
def test_a_placeholder_is_named_with_how_to_ignore_it(caplog, kind, placeholder):
    nodes = pa.table(
        {"id": range(400), "y": np.arange(400.0), "v": [placeholder] * 200 + [f"v{n}" for n in range(40)] * 5}
    )
    relation = {"same": "v"} if kind == "same" else {"through": nodes, "node": "id", "via": "v"}
    assert load_with(nodes, relations={"home": relation | {"ignore": [placeholder]}}).counts["links"] == 400
    assert "placeholder" not in caplog.text
    assert load_with(nodes, relations={"home": relation}).counts["relations.home.placeholders"] == 1
    assert (
        f"'{placeholder}' for 200 of 400 ids (50%). If it is a placeholder, add ignore: [\"{placeholder}\"]"
        in caplog.text
    )


@pytest.mark.parametrize("periods", [1, 3])
def test_a_giant_entity_costs_as_much_as_its_members(periods):
    size = 100_000
    months = np.arange(periods).astype("datetime64[M]").astype("datetime64[D]").repeat(size)
    ids = np.tile(np.arange(size), periods)
    nodes = pa.table({"id": ids, "y": ids / 2, "t": months, "shop": np.ones(len(ids), int)})
    relations = {"same": {"same": "shop"}, "through": {"through": nodes[:size], "node": "id", "via": "shop"}}
    panel = {"nodes": {"table": nodes, "time": "t"}, "horizon": "1 month"} if periods > 1 else {"nodes": nodes}
    for relation in load_with(**panel, relations=relations).relations.values():
        assert relation.degrees.max() == size - 1
        assert relation.dependants.nnz + relation.members.nnz + relation.overlap.nnz <= 3 * len(nodes)


def test_distances_on_the_globe_are_kilometres_and_cross_the_date_line():
    nodes = NODES.append_column("lon", [[179.9, -179.9, 179.0, None]]).append_column("lat", [[0, 0, 0, 0]])
    place = {"longitude": "lon", "latitude": "lat"}
    data = load_with(nodes, relations={"short": place | {"within": 22}, "long": place | {"within": 23}})
    assert [each.degrees.tolist() for each in data.relations.values()] == [[0, 0, 0, 0], [1, 1, 0, 0]]
    assert data.counts["relations.long.rows_without_coordinates"] == 1
    with pytest.raises(DataError, match=r"^relations\.near: .*latitude"):
        load_with(nodes, relations={"near": {"nearest": 1, "longitude": "lat", "latitude": "lon"}})


def test_a_relation_without_rows_is_empty_and_says_so(caplog):
    empty = USES | {"through": USES["through"][:0]}
    chain = empty | {"then": {"through": USES["through"], "key": "card", "via": "who"}}
    data = load_with(NODES.append_column("v", pa.nulls(4)), relations={"a": empty, "b": chain, "c": {"same": "v"}})
    assert (data.counts["links"], data.graph.degrees.tolist()) == (0, [0, 0, 0, 0])
    assert "relations.b: 0 links" in caplog.text


@pytest.mark.parametrize(
    ("relation", "error", "message"),
    [
        ({"same": "stret"}, JobError, r'relations\.r\.same: the nodes have no column "stret". Did you mean "street"'),
        ({"same": "tags"}, DataError, "is not a list"),
        (USES | {"via": "crd"}, JobError, r'relations\.r\.via: its source has no column "crd"'),
        (USES | {"node": "card", "via": "who"}, DataError, r"r\.node: none of the 5 rows .* such as '7.0', matches"),
        (USES | {"time": "who"}, DataError, r"relations\.r\.time: .* is BIGINT, but a time"),
        ({"nearest": 1, "coordinates": ["id", "street"]}, DataError, "is VARCHAR, but a coordinate is a number"),
        (pa.table({"src": [1], "dst": [9]}), DataError, r"set relations\.r\.unknown_ids to drop"),
    ],
)
def test_a_mistake_is_named_by_its_key(relation, error, message):
    with pytest.raises(error, match=message):
        load_with(relations={"r": relation})
