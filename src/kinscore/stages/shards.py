"""What a sharded run does at loading: its dataset is a sample, and each shard's data becomes an artifact."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kinscore.artifacts import save
from kinscore.data import Dataset
from kinscore.data.targets import Targets, each_target
from kinscore.errors import JobError
from kinscore.loading.relations import Wanted
from kinscore.memory import release_memory
from kinscore.progress import counting
from kinscore.stages.run import Run
from kinscore.stages.shard_workspace import private_folder


@contextmanager
def workspace(run: Run) -> Iterator[None]:
    """Give a sharded run a private folder on the local disk, for ``load_sample`` and ``save_shards``."""
    if not run.job.shards:
        yield
        return
    with private_folder() as folder:
        run.hold("workspace", folder)
        try:
            yield
        finally:
            run.hold("cut", None)


def load_sample(run: Run, only: Wanted | None = None) -> Dataset | Targets:
    """Read and check the whole, and return the sample with the whole's counts.

    :param only: the weights that a stored model chose among candidates, which must be the job's.
    """
    for name, chosen in (only or {}).items():
        key, spec = run.job.all_relations()[name]
        if list(chosen.values()) != list(spec.candidates().values()):
            raise JobError(f"{key}: with shards, write the options that the promoted model chose: {', '.join(chosen)}.")
    # Other jobs need not wait for these imports.
    from kinscore.sharding.cut import cut_job

    cut = cut_job(run.get("workspace"), run.job, run.as_of, run.connections, to_fit=run.mode != "score")
    run.hold("cut", cut)
    return cut.take(len(cut.pieces) - 1)


def save_shards(run: Run) -> None:
    """Beside its data, a shard says which rows of the whole it has, and which of them another shard scores too."""
    if not run.job.shards or run.mode == "train":
        return
    cut = run.get("cut")
    *shards, sample = cut.pieces
    guests = np.concatenate([each.guests for each in shards])
    with counting("Shards", len(shards)) as step:
        for number, (rows, core, _) in enumerate(shards):
            marks = {"is_core": np.isin(rows, core), "is_shared": np.isin(rows, guests)}
            save({"data": cut.take(number), "rows": rows} | marks, run.folder / "shards" / str(number))
            release_memory(len(cut.listed))
            step()
    run.put("shards/sample", sample.rows)


def real_rows(data: Dataset | Targets) -> Dataset | Targets:
    """Leave out the row of a sample that stands for the rest of the graph, as paths through it mean nothing."""
    if "shards" not in data.counts:
        return data
    rows = np.arange(data.counts["sample.nodes"] + data.counts["sample.halo_nodes"])
    if isinstance(data, Targets):
        return Targets({name: each.take(rows) for name, each in each_target(data).items()})
    return data.take(rows)
