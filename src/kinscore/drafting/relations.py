"""Links that no edge list states: nearness on a map, and the values that nodes share in another table."""

from dataclasses import dataclass

import pyarrow.compute as pc

from kinscore.drafting.links import can_be_id, listed
from kinscore.drafting.survey import Profile
from kinscore.errors import DataError
from kinscore.loading.unmatched import MAX_UNKNOWN_SHARE
from kinscore.warehouse.column_types import NUMBERS


@dataclass(frozen=True)
class Memberships:
    """A table whose column ``node`` holds the nodes' ``id``, and whose ``via`` holds what they share."""

    id: Profile
    node: Profile
    via: Profile


def find_id(nodes: list[Profile]) -> Profile:
    """With no other table to match, take a column that tells the rows apart: one named as an id, else the first."""
    if ids := _ids(nodes):
        return max(ids, key=lambda column: (column.name.lower() == "id", column.is_called("id")))
    raise DataError(f"No column of the nodes tells their rows apart, among {listed(nodes)}. Check for repeated ids.")


def find_coordinates(nodes: list[Profile]) -> dict[str, str | list[str]]:
    """Return the keys of a relation that name the nodes' coordinates."""

    def called(words: str) -> str | None:
        return next((each.name for each in nodes if each.kind in NUMBERS and each.is_called(words)), None)

    if (longitude := called("lon lng longitude")) and (latitude := called("lat latitude")):
        return {"longitude": longitude, "latitude": latitude}
    if (x := called("x easting")) and (y := called("y northing")):
        return {"coordinates": [x, y]}
    raise DataError(
        f"No two columns of the nodes are named like coordinates (lon and lat, or x and y), among {listed(nodes)}. "
        "Give a table of links after the nodes, or write the job's relations as in docs/relations.md."
    )


def find_memberships(nodes: list[Profile], table: list[Profile]) -> Memberships | None:
    """Small numbers are among integer ids by chance, so the column with the most different ids is the node's."""
    matches = [
        (column, node)
        for column in _ids(nodes)
        for node in table
        if pc.is_in(node.labels, column.labels.combine_chunks()).to_numpy().mean() >= 1 - MAX_UNKNOWN_SHARE
    ]
    if not matches:
        return None
    column, node = max(matches, key=lambda pair: pair[1].distinct)
    shared = [each for each in table if each is not node and can_be_id(each) and each.distinct < each.known]
    return Memberships(column, node, max(shared, key=lambda each: each.distinct)) if shared else None


def _ids(nodes: list[Profile]) -> list[Profile]:
    return [column for column in nodes if can_be_id(column) and column.is_full and column.distinct == column.known]
