"""Refusing, before the heavy work, a run that cannot fit in memory.

Tasks may run on workers of different sizes. So a task holds its worker only to its own work, unless one process runs
every stage, or the job states the ``memory`` of its largest worker.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kinscore.errors import TooLargeError
from kinscore.job.memory import size_in_bytes
from kinscore.loading.links import LoadedLinks
from kinscore.memory import Allowance, allowance, free_addresses
from kinscore.stages import footprint
from kinscore.stages.footprint import Loaded
from kinscore.stages.run import Run
from kinscore.warehouse.spilling import holding

log = logging.getLogger(__name__)

# An estimate may be this many times the true peak, so a run is refused only beyond it.
DOUBT = 1.3

_WAYS_OUT = (
    "use fewer features, classes or edges; choose a lighter model; set shards, to fit on a sample and score in pieces; "
    "set partition_by, if the graph has independent segments"
)
_WITH_SHARDS = (
    "use fewer features, classes or edges; choose a lighter model; use more shards and a smaller shards.sample"
)
_TO_CUT = "read fewer nodes or features; use more shards and a smaller shards.sample"
_MORE_ADDRESSES = "raise that limit, of which threads and allocators reserve up to 2 GB that they never fill"
_REGARDLESS = 'To try regardless, set "memory: false".'


def loading_guard(run: Run) -> Callable[[str, int], None]:
    """Return what to tell of each source's number of rows, before they are read."""
    job, rows = run.job, dict[str, int]()

    def guard(key: str, count: int) -> None:
        rows[key] = count
        counted = " and ".join(f"{count:,} rows of {key}" for key, count in rows.items())
        _refuse_over(run, footprint.of_loading(job, rows), f"loading {counted} needs at least")
        if _sees_the_fit(run) and not job.partition_by:
            least = footprint.at_least(job, run.mode, rows.get("nodes", 0))
            _refuse_over(run, least, f"{job.model.name} on {counted} needs at least")

    def guard_cut(key: str, count: int) -> None:
        if key == "nodes" and key not in rows:
            rows[key] = count
            _check_cut(run, count)

    return guard_cut if job.shards else guard


def _check_cut(run: Run, nodes: int) -> None:
    job, subject = run.job, f"cutting {nodes:,} nodes into shards needs at least"
    _refuse_over(run, footprint.of_cutting(job, nodes), subject, _TO_CUT)
    # The cut works in NumPy, which cannot use the addresses that Arrow and DuckDB have reserved.
    needed, left = footprint.new_to_cutting(job, nodes), free_addresses()
    if left is not None and needed > left and job.memory is not False:
        found = f"{subject} {in_words(needed)} more, and the limit on address space (ulimit -v) leaves {in_words(left)}"
        raise TooLargeError(f"memory: {found}. Ways out: {_MORE_ADDRESSES}; {_TO_CUT}. {_REGARDLESS}")
    if _sees_the_fit(run):
        rows = footprint.largest_piece(job, nodes)
        subject = f"{job.model.name} on {rows:,} of {nodes:,} nodes at a time needs at least"
        _refuse_over(run, footprint.at_least(job, run.mode, rows), subject, _WITH_SHARDS)


@contextmanager
def within(run: Run) -> Iterator[None]:
    """Do some of a run's work as its ``memory`` says. An estimate is rough, so the memory may still run out."""
    try:
        with holding(run.job.memory is not False):
            yield
    except MemoryError as error:
        limit, ways_out = allowance(), _WITH_SHARDS if run.job.shards else _WAYS_OUT
        larger = "use a larger worker" if free_addresses() is None else _MORE_ADDRESSES
        raise TooLargeError(
            f"memory: the run ran out of it ({str(error) or 'an allocation failed'}), and {limit.source} "
            f"{in_words(limit.size)}. Ways out: {larger}; {ways_out}."
        ) from error


def check_loaded(run: Run, data: Loaded) -> None:
    needed, limit = estimate(run, data), _limit(run)
    if _sees_the_fit(run):
        _refuse_run(run, needed)
    if needed > limit.size and run.job.memory is not False:
        log.warning(
            "memory: the run may need %s, and %s %s. It may fail unless the steps after loading have more.",
            *(in_words(needed), limit.source, in_words(limit.size)),
        )


def check_worker(run: Run) -> None:
    """Refuse unless this worker can fit the model, or score with it. It may not be the one that loaded."""
    _refuse_run(run, (run.summary("load") or {}).get("estimated_mb", 0) * 10**6)


def estimate(run: Run, data: Loaded) -> int:
    needed = footprint.of_run(run.job, run.mode, data)
    if run.job.shards and run.mode != "train" and not isinstance(data, LoadedLinks):
        return max(needed, footprint.of_largest_shard(run.job, data))
    return needed


def outlook(run: Run, data: Loaded) -> str:
    limit = _limit(run)
    return f"about {in_words(estimate(run, data))} at the peak; {limit.source} {in_words(limit.size)}"


def in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _sees_the_fit(run: Run) -> bool:
    return run.in_process or bool(run.job.memory)


def _limit(run: Run) -> Allowance:
    return Allowance(size_in_bytes(run.job.memory), "the job's memory is") if run.job.memory else allowance()


def _refuse_run(run: Run, needed: int) -> None:
    _refuse_over(
        run, needed, f"{run.job.model.name} on this data needs about", _WITH_SHARDS if run.job.shards else _WAYS_OUT
    )


def _refuse_over(run: Run, needed: int, subject: str, ways_out: str = _WAYS_OUT) -> None:
    if run.job.memory is not False and needed - footprint.CODE > DOUBT * (limit := _limit(run)).size:
        raise TooLargeError(
            f"memory: {subject} {in_words(needed)}, and {limit.source} {in_words(limit.size)}. Ways out: {ways_out}; "
            f'or use a larger worker, whose size the job may state, as in "memory: 64 GB". {_REGARDLESS}'
        )
