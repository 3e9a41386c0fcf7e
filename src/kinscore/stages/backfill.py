"""The refusal to stamp today's data with an old date."""

from kinscore.errors import JobError
from kinscore.stages.run import Run
from kinscore.warehouse.sink import Sink


def refuse_undated(run: Run, output: Sink) -> None:
    """Refuse a run for the past if any of its sources cannot be cut off at ``as_of``."""
    job = run.job
    sources = [] if job.allow_undated else job.undated_sources()
    if not sources:
        return
    if run.backfill:
        cause = f"is {run.backfill}"
    elif run.mode != "train" and (latest := output.latest_as_of(job.name)) and latest > run.as_of:
        cause = f"is behind the one published for {latest.isoformat()}"
    else:
        return
    of_nodes = "the nodes cannot take one" if job.is_links else "for nodes, time or known_at"
    raise JobError(
        f"The run for {run.as_of.isoformat()} {cause}, so it would stamp today's data with an old date. These sources "
        f"have no date and do not use $as_of: {', '.join(sources)}. Give each a time column ({of_nodes}), "
        "or read it with sql that uses $as_of. If they do not change, or a template already picks the "
        "right snapshot, set allow_undated: true."
    )
