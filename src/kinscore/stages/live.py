"""How earlier runs' scores have fared, now that their outcomes are known."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache, partial

import pyarrow as pa

from kinscore import monitoring
from kinscore.data import Dataset, Segments
from kinscore.data.part_work import over_parts
from kinscore.data.parts import Part, by_values
from kinscore.loading import open_output
from kinscore.monitoring.live import LIVE_METRICS
from kinscore.monitoring.live_links import live_link_metrics
from kinscore.monitoring.live_sample import Sieve
from kinscore.resampling import Bootstrap
from kinscore.stages import links
from kinscore.stages.run import Run, Summary
from kinscore.warehouse.names import PAIR
from kinscore.warehouse.sink import Sink


def live_of_targets(
    run: Run, datasets: Mapping[str, Dataset], bootstraps: Mapping[str, Bootstrap]
) -> dict[str, pa.Table]:
    """Measure earlier runs' scores, reading one run's at a time."""
    output, settings, first = open_output(run.job, run.connections), run.settings, next(iter(datasets.values()))
    found: dict[str, list[pa.Table]] = {name: [LIVE_METRICS.empty_table()] for name in datasets}
    told, values = _told_apart(run, datasets)
    columns = dict.fromkeys(column for each in datasets.values() for column in monitoring.published_columns(each))
    key = pa.unify_schemas([first.keys.schema, told])

    @cache
    def bootstrap(name: str) -> Bootstrap:
        data = datasets[name]
        return bootstraps.get(name) or settings.bootstrap_of(data, data.labelled)

    def measure(as_of: datetime, scores: Mapping[tuple[object, ...], pa.Table], share: float, name: str) -> None:
        if own := scores.get(values[name]):
            resampler = partial(bootstrap, name)
            found[name].append(monitoring.live_metrics(datasets[name], own, as_of, resampler, settings, share))

    for as_of, least in _earlier_runs(run, output).items():
        sieve = Sieve(first.keys) if run.job.shards else None
        scores = output.scores(run.job.name, [as_of], list(columns | dict.fromkeys(told.names)), key, sieve)
        if scores and (sieve.seen if sieve else monitoring.rows_scored(first, scores)) >= least:
            share = len(scores) / sieve.seen if sieve else 1.0
            over_parts(datasets, partial(measure, as_of, by_values(scores, told.names), share))
    return {name: pa.concat_tables(tables) for name, tables in found.items()}


def live_of_links(run: Run) -> pa.Table:
    """A merge overwrites the pairs that are still unlinked, so what it leaves of a run is no fair sample."""
    data, output, found = links.graph_of(run), open_output(run.job, run.connections), [LIVE_METRICS.empty_table()]
    key = pa.schema(dict.fromkeys(PAIR, data.keys.field(0).type))
    for as_of in _earlier_runs(run, output) if run.job.output.mode != "merge" else ():
        if scores := output.scores(run.job.name, [as_of], [*PAIR, "is_linked"], key):
            found.append(live_link_metrics(data, scores, as_of))
    return pa.concat_tables(found)


def latest_live(metrics: pa.Table) -> Summary | None:
    """Return the live metrics of the latest scores that have any."""
    rows = [row for row in metrics.to_pylist() if row.get("scored_as_of") and row["metric"]]
    if not rows:
        return None
    latest = max(row["scored_as_of"] for row in rows)
    return {
        "scored_as_of": latest.isoformat(),
        "metrics": {row["metric"]: row["value"] for row in rows if row["scored_as_of"] == latest},
    }


def _earlier_runs(run: Run, output: Sink) -> dict[datetime, float]:
    """Return the runs to measure, each with the number of its scores that must be left."""
    if not run.job.live_metrics:
        return {}
    return monitoring.runs_to_judge(
        output.records("runs", run.job.name, until=run.as_of), run.job.redacted(), run.as_of
    )


def _told_apart(run: Run, names: Iterable[str]) -> tuple[pa.Schema, dict[str, tuple[object, ...]]]:
    """Return the columns of the scores that say which part a row is of, and each part's values in them."""
    data, fields = run.get("dataset"), list[pa.Field]()
    segments: dict[str | None, tuple[object, ...]] = {None: ()}
    if isinstance(data, Segments):
        fields += data.values.schema
        segments |= {name: tuple(row.values()) for name, row in zip(data.names, data.values.to_pylist(), strict=True)}
    several = len(run.job.target_names) > 1
    values = {part.name: (*segments[part.segment], *[part.target] * several) for part in map(Part.named, names)}
    return pa.schema(fields + [pa.field("target", pa.string())] * several), values
