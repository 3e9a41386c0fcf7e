"""Which columns tie the two tables together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data.clock import DAY
from kinscore.drafting.survey import Profile
from kinscore.warehouse.column_types import NUMBERS

_STARTS = "src source from caller sender origin"
_ENDS = "dst target to callee receiver recipient dest destination"
_WEIGHTS = "weight weights strength count minutes seconds duration amount calls frequency similarity"
_IDS = ("integer", "text", "uuid")
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Keys:
    """``matched`` is the share of the edges whose two ends are both ids. ``time`` makes the nodes a panel."""

    id: Profile
    time: Profile | None
    src: Profile
    dst: Profile
    matched: float


def can_be_id(column: Profile) -> bool:
    return column.kind in _IDS


def find_keys(nodes: list[Profile], edges: list[Profile], stated: Profile | None) -> Keys | None:
    """Choose the id that two columns of the edges match best."""
    found = []
    for column in [stated] if stated else nodes:
        if can_be_id(column) and column.is_full:
            time = None if _is_unique(column) else _period(column, nodes)
            if (time or _is_unique(column)) and (keys := _match(column, time, edges)):
                found.append(keys)

    def merit(keys: Keys) -> tuple[int, float, bool, bool]:
        plausible = _plausibility(keys.src) + _plausibility(keys.dst)
        return plausible, round(keys.matched, 2), keys.id.is_called("id"), keys.time is None

    return max(found, key=merit, default=None)


def find_weight(others: list[Profile]) -> Profile | None:
    """A number that is not named like a weight may as well be a year or the row's own id."""
    usable = [each for each in others if each.kind in NUMBERS and each.is_full and pc.min(each.values).as_py() >= 0]
    return next((each for each in usable if each.is_called(_WEIGHTS) and each.distinct > 1), None)


def find_time(others: list[Profile]) -> Profile | None:
    return next((each for each in others if each.kind == "date" and each.is_full), None)


def horizon(time: Profile) -> str:
    """Return the usual step from one period to the next."""
    step = float(np.median(np.diff(np.unique(time.values.to_numpy())))) / DAY
    months = round(step / 30.44)
    if months and abs(step - 30.44 * months) < 3:
        number, unit = months, "month"
    else:
        number, unit = (round(step), "day") if step >= 1 else (max(round(step * 24 * 60), 1), "minute")
    return f"{number} {unit}{'s' * (number > 1)}"


def listed(columns: list[Profile]) -> str:
    return ", ".join(column.name for column in columns[:20]) + ", …" * (len(columns) > 20)


def _is_unique(column: Profile) -> bool:
    return column.distinct == column.known


def _period(column: Profile, nodes: list[Profile]) -> Profile | None:
    for time in sorted(
        (each for each in nodes if each.kind == "date" and each.is_full), key=lambda each: each.distinct
    ):
        pairs = pa.table({"id": column.labels, "time": time.values}).group_by(["id", "time"]).aggregate([])
        if len(pairs) == column.known and not _is_unique(time):
            return time
    return None


def _plausibility(end: Profile) -> int:
    """Small weights and row numbers are among integer ids by chance, so names count too."""
    is_other = end.is_called(_WEIGHTS) or end.name.lower() in ("id", "edge_id", "index", "row")
    return end.is_called(f"{_STARTS} {_ENDS}") - is_other


def _match(column: Profile, time: Profile | None, edges: list[Profile]) -> Keys | None:
    ids = pc.unique(column.labels)
    hits = {each: pc.is_in(each.labels, ids).to_numpy() for each in edges if each.kind in (*_IDS, "float")}
    ends = [each for each, hit in hits.items() if hit.mean() >= _LEAST_SHARE]
    if len(ends) < 2:
        return None
    best = sorted(ends, key=lambda each: (_plausibility(each), hits[each].mean() * np.log1p(each.distinct)))[-2:]
    src, dst = sorted(best, key=lambda each: (each.is_called(_ENDS), edges.index(each)))
    return Keys(column, time, src, dst, float((hits[src] & hits[dst]).mean()))
