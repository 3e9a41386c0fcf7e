"""A small, untidy panel, and what each of its rows may see, worked out one pair at a time."""

import math
from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from kinscore.artifacts import fingerprint

START, AS_OF = datetime(2024, 1, 1), datetime(2024, 7, 1)
MONTHS = [datetime(2024, month, 1) for month in range(1, 10)]


def world(seed=0, size=30):
    """Lists of rows that run past AS_OF. Times fall on whole days, so many are on a boundary."""
    rng = np.random.default_rng(seed)
    ids = [f"c{number:02}" for number in range(size)]

    def pick(values):
        return values[rng.integers(len(values))]

    def moment():
        return pick(MONTHS) if rng.random() < 0.2 else START + timedelta(days=int(rng.integers(-40, 260)))

    nodes = [
        {
            "id": name,
            "month": month,
            "y": pick([True, False, False, True, False, None]),
            "settled": pick([None, *(month + timedelta(days=days) for days in (-3, 0, 10, 30, 31, 75))]),
            "x": rng.normal(),
            "plan": pick(["a", "b", "c"]),
            "street": pick([None, "unknown", "high", "low", "mill", "park"]),
            "east": pick([None, *rng.random(9)]),
            "north": rng.random(),
        }
        for name in ids
        for month in MONTHS
        if month == MONTHS[3] or rng.random() < 0.8
    ]
    return {
        "nodes": nodes,
        "calls": [
            {"src": pick(ids), "dst": pick(ids), "w": float(rng.integers(4)), "at": moment()} for _ in range(500)
        ],
        "uses": [{"who": pick(ids), "card": pick([None, *range(25)]), "at": moment()} for _ in range(120)],
        "cards": [{"card": str(rng.integers(28)), "shop": pick([None, *"pqrstuv"]), "at": moment()} for _ in range(50)],
    }


def keywords(rows, known_at=False, **changes):
    """The keywords of ``load``. In ``relations`` and ``tables``, a ``table`` or ``through`` names one of the lists."""
    tables = {name: pa.Table.from_pylist(each) for name, each in rows.items()}

    def resolve(value, key=None):
        if isinstance(value, dict):
            return {name: resolve(item, name) for name, item in value.items()}
        return tables[value] if key in ("table", "through") else value

    nodes = {"table": "nodes", "time": "month"} | ({"known_at": "settled"} if known_at else {})
    horizon = {} if known_at else {"horizon": "2 months"}
    return resolve({"nodes": nodes, "target": "y", "features": ["x", "plan"], "as_of": AS_OF} | horizon | changes)


def is_known(row, time, known_at):
    if known_at:
        return row["settled"] is not None and row["settled"] < time and row["month"] < time
    return MONTHS.index(row["month"]) + 2 <= MONTHS.index(time)


def latest_known(nodes, time, known_at, positive_only=False):
    """Each id's position among rows that are sorted by id and month."""
    usable = (at for at, row in enumerate(nodes) if is_known(row, time, known_at))
    return {nodes[at]["id"]: at for at in usable if positive_only or nodes[at]["y"] is not None}


def seen(events, spec, time):
    if "time" not in spec:
        return events
    first = time - timedelta(days=int(spec["window"].split()[0])) if "window" in spec else datetime.min
    return [event for event in events if first <= event["at"] < time]


def expected_links(rows, spec, known_at=False, panel=True):
    nodes = [row for row in rows["nodes"] if (row["month"] <= AS_OF if panel else row["month"] == MONTHS[3])]
    matrix = np.zeros((len(nodes), len(nodes)))
    for time in MONTHS[:7] if panel else [AS_OF]:
        own = {row["id"]: at for at, row in enumerate(nodes) if row["month"] == time or not panel}
        known = latest_known(nodes, time, known_at) if panel else own
        weigh = _listed if "table" in spec else _through if "through" in spec else _same if "same" in spec else _near
        weight = weigh(rows, spec, time, [nodes[at] for at in own.values()], [nodes[at] for at in known.values()])
        for one, i in own.items():
            for other, j in known.items():
                matrix[i, j] = weight(nodes[i], nodes[j]) if one != other else 0
    return matrix


def _listed(rows, spec, time, own, known):
    weights = defaultdict(list)
    for call in seen(rows["calls"], spec, time):
        decay = 0.5 ** ((time - call["at"]).days / 20) if "half_life" in spec else 1
        for pair in [(call["src"], call["dst"]), (call["dst"], call["src"])][: 1 if spec.get("directed") else 2]:
            weights[pair].append(decay * (call["w"] if "weight" in spec else 1))
    return lambda one, other: (sum if "weight" in spec else max)([0, *weights[one["id"], other["id"]]])


def _through(rows, spec, time, own, known):
    reached = defaultdict(set)
    for use in seen(rows["uses"], spec, time):
        if use["card"] is None or use["card"] in spec.get("ignore", ()):
            continue
        if "then" not in spec:
            reached[use["who"]].add(use["card"])
            continue
        shops = {card["shop"] for card in seen(rows["cards"], spec["then"], time) if card["card"] == str(use["card"])}
        reached[use["who"]] |= shops - {None, *spec["then"].get("ignore", ())}
    return lambda one, other: len(reached[one["id"]] & reached[other["id"]])


def _same(rows, spec, time, own, known):
    return lambda one, other: one["street"] == other["street"] and one["street"] not in (None, *spec.get("ignore", ()))


def _near(rows, spec, time, own, known):
    def distance(one, other):
        if one["id"] == other["id"] or None in (one["east"], other["east"]):
            return math.inf
        return math.dist((one["east"], one["north"]), (other["east"], other["north"]))

    def chooses(one, other, among):
        nearer = sum(distance(one, each) < distance(one, other) for each in among)
        return nearer < spec.get("nearest", math.inf) and distance(one, other) <= spec.get("within", 9)

    def weight(one, other):
        if not (chooses(one, other, known) or (spec.get("directed") is False and chooses(other, one, own))):
            return 0
        return math.exp(-0.5 * (distance(one, other) / spec["bandwidth"]) ** 2) if "kernel" in spec else 1

    return weight


CALLS, USES = {"table": "calls"}, {"through": "uses", "node": "who", "via": "card"}
SHOPS, PLACE = {"through": "cards", "key": "card", "via": "shop"}, {"coordinates": ["east", "north"]}
DATED, WINDOW, DECAY = {"time": "at"}, {"time": "at", "window": "60 days"}, {"time": "at", "half_life": "20 days"}
GAUSSIAN = {"kernel": "gaussian", "bandwidth": 0.3}
RELATIONS = {
    "undated": CALLS | {"weight": "w"},
    "undated, directed": CALLS | {"directed": True},
    "dated": CALLS | DATED,
    "dated, weighted": CALLS | DATED | {"weight": "w", "directed": True},
    "window": CALLS | WINDOW,
    "window, weighted": CALLS | WINDOW | {"weight": "w"},
    "decayed": CALLS | DECAY,
    "decayed, weighted": CALLS | DECAY | {"weight": "w"},
    "window, decayed": CALLS | WINDOW | DECAY | {"directed": True},
    "window, decayed, weighted": CALLS | WINDOW | DECAY | {"weight": "w"},
    "same": {"same": "street"},
    "same, ignoring": {"same": "street", "ignore": ["unknown"]},
    "through": USES | {"ignore": [3, 4]},
    "through, dated": USES | DATED,
    "through, window": USES | WINDOW,
    "chain": USES | {"then": SHOPS | {"ignore": ["p"]}},
    "chain, dated": USES | WINDOW | {"then": SHOPS | DATED},
    "nearest": PLACE | {"nearest": 3},
    "nearest, either way": PLACE | {"nearest": 3, "directed": False},
    "nearest, either way, weighted": PLACE | GAUSSIAN | {"nearest": 3, "directed": False},
    "nearest, within": PLACE | {"nearest": 3, "within": 0.2},
    "within": PLACE | {"within": 0.25},
    "within, weighted": PLACE | GAUSSIAN | {"within": 0.25},
}


def assert_identical(one, other):
    """Every stored byte is compared. The first lines only make a difference easier to find."""
    assert one.counts == other.counts
    assert one.features.columns == other.features.columns
    np.testing.assert_array_equal(one.target, other.target)
    assert fingerprint(one) == fingerprint(other)
