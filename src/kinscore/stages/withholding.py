"""The gate's verdict on each segment, and when the segments that fail are enough to refuse the whole run."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from kinscore.data import Dataset, Segments, Targets
from kinscore.data.parts import Part
from kinscore.data.segments import keyed_counts, listed, split_counts
from kinscore.diagnostics.table import DIAGNOSTICS
from kinscore.records import to_table
from kinscore.stages.run import Run
from kinscore.validation.gate import volume_refusals

log = logging.getLogger(__name__)

# The statistic of each segment's row in the diagnostics.
WITHHELD = "withheld"
# A smaller count halves by chance, and among hundreds of segments one would every night.
_LEAST_WATCHED = 50
# A run records under this prefix what a withheld segment was held to, or its drop would be the next run's standard.
_STANDARD = "standard."


def fitted_data(run: Run) -> Dataset | Targets:
    """Return a run's data, less any segments whose fit failed."""
    data: Dataset | Targets = run.get("dataset")
    return (
        data.without(run.get("unfitted"), quietly=True) if isinstance(data, Segments) and run.mode != "score" else data
    )


def standards(counts: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """Return, from an earlier run's counts, those that each segment is held to."""
    found = {}
    for segment, own in split_counts(counts)[1].items():
        kept = {key.removeprefix(_STANDARD): count for key, count in own.items() if key.startswith(_STANDARD)}
        found[segment] = {key: count for key, count in (kept or own).items() if count >= _LEAST_WATCHED}
    return found


def withhold(
    run: Run, objections: Mapping[str, list[str]], before: Mapping[str, int], whose: str
) -> tuple[dict[str, Any], list[str]]:
    """Return what the assessment says of the segments, and the reasons to refuse them all.

    :param objections: the gate's, by part.
    :param before: the counts of the run to compare with, which is ``whose``.
    """
    data = fitted_data(run)
    assert isinstance(data, Segments)
    withheld, has_several = dict(data.withheld), len(run.job.target_names) > 1
    for name, reasons in objections.items():
        segment, target = Part.named(name)
        for reason in reasons:
            sentence = Part(None, target).titled(reason, has_several)
            withheld[str(segment)] = f"{withheld.get(str(segment), '')} {sentence}".lstrip()
    (totals, now), earlier, held_to = split_counts(data.counts), split_counts(before), standards(before)
    withheld = {name: withheld[name] for name in data.names if name in withheld}
    counts = {"withheld_rows": sum(now[name]["rows_to_score"] for name in withheld)}
    for name in withheld:
        counts |= keyed_counts(name, {_STANDARD + key: count for key, count in held_to.get(name, {}).items()})
    # With none in common, it is partition_by that has changed.
    gone = {name: own for name, own in earlier[1].items() if name not in now} if now.keys() & earlier[1].keys() else {}
    withheld |= {name: f"It is gone, and {whose} data had {own['nodes']:,} rows of it." for name, own in gone.items()}
    # The scores of a segment that is gone stay for as long as it is withheld, which is for one run.
    published = data.values.filter([name not in withheld for name in data.names])
    spared = {"keys": data.keys_of(withheld), "published": published, "present": None if gone else data.values}
    run.put("withheld", spared | {"names": list(withheld)} if withheld else None)
    if withheld:
        log.warning("These segments are withheld:\n%s", "\n".join(listed(withheld)))
    reasons = []
    if run.job.gate and (run.mode == "train" or totals["rows_to_score"]):
        # Many small segments may halve together.
        rest = replace(next(iter(data.datasets.values())), counts=_less(totals, now, withheld))
        reasons = volume_refusals(rest, _less(*earlier, withheld), whose)
    found = {"withheld": withheld, "counts": counts | {"withheld_segments": len(withheld)}}
    return found, [*_too_many(run, withheld, now | gone), *reasons]


def _less(totals: Mapping[str, int], own: Mapping[str, Mapping[str, int]], segments: Iterable[str]) -> dict[str, int]:
    rest = Counter(totals)
    for name in segments:
        rest.subtract(own.get(name, {}))
    return dict(rest)


def _too_many(run: Run, withheld: Mapping[str, str], counts: Mapping[str, Mapping[str, int]]) -> list[str]:
    is_scoring = run.mode == "score" or (run.mode == "both" and run.get("summaries/load")["counts"]["rows_to_score"])
    key, rows = ("rows_to_score", "rows to score") if is_scoring else ("nodes", "rows")
    sizes = {name: own.get(key, 0) for name, own in counts.items()}
    lost, total, gate = sum(map(sizes.__getitem__, withheld)), sum(sizes.values()), run.job.gate
    if not (gate and withheld and total) or lost / total < gate.max_withheld:
        return []
    return [
        f"{len(withheld):,} of {len(sizes):,} segments are withheld, with {lost / total:.0%} of the {rows}. "
        f"Mend them or, to go on with the others, raise gate.max_withheld from {gate.max_withheld:g}.",
        *listed(withheld),
    ]


def run_counts(run: Run) -> dict[str, int]:
    """Return what loading counted and, with segments, what the gate withheld."""
    return {**run.get("summaries/load")["counts"], **run.get("assessment").get("counts", {})}


def verdict_table(run: Run) -> pa.Table:
    """Return a row of the diagnostics for each segment, whose value is 1 if it is withheld."""
    withheld, names = run.get("assessment")["withheld"], split_counts(run.get("summaries/load")["counts"])[1]
    rows = [
        {"segment": name, "statistic": WITHHELD, "value": float(name in withheld), "note": withheld.get(name)}
        for name in names | withheld
    ]
    return to_table(rows, DIAGNOSTICS.insert(0, pa.field("segment", pa.string())))
