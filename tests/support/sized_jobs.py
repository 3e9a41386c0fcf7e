"""Jobs of a given size on communities with hubs, for measuring memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from kinscore.graph import EdgeList
from tests import synthetic


def write_job(folder, nodes, *, features=10, classes=0, labels=0, layers=1, labelled=0.3, acyclic=False, **keys):
    """Return the job file. The target is a number, a class or a list of labels; each layer is 4.5 links a node."""
    random = np.random.default_rng(nodes)
    src, dst = np.hstack([synthetic.community_pairs(nodes, random) for _ in range(layers)])
    src, dst = (np.maximum(src, dst), np.minimum(src, dst)) if acyclic else (src, dst)
    mean = EdgeList.from_pairs(nodes, src, dst).row_standardised
    values, outputs = random.standard_normal((features, nodes)), max(classes, labels, 1)
    signal = values[:3].T @ random.standard_normal((3, outputs)) + random.standard_normal((nodes, outputs))
    signal += 4 * mean.product(mean.product(signal))
    hidden = random.random(nodes) >= labelled
    if labels:
        marks = signal > np.quantile(signal, 1 - 3 / labels, axis=0)
        starts = pa.array(np.append(0, marks.sum(axis=1).cumsum()), pa.int32())
        target = pa.ListArray.from_arrays(starts, marks.nonzero()[1], mask=pa.array(hidden))
    else:
        ranked = (signal / signal.std(axis=0)).argmax(axis=1)
        target = pa.array(ranked if classes else signal[:, 0], mask=hidden)
    names = [f"x{at}" for at in range(features)]
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table([np.arange(nodes), target, *values], ["id", "y", *names]), folder / "nodes.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")
    job = {"name": "sized", "edges": {"path": "edges.parquet", "directed": acyclic}}
    job["output"] = {"database": "out.duckdb", "table": "scores"}
    if keys.get("task") != "links":
        job |= {"nodes": "nodes.parquet", "target": "y", "features": names, "gate": False}
        job |= {"task": "classification"} if classes else {}
    (folder / "job.yaml").write_text(yaml.safe_dump(job | keys))
    return folder / "job.yaml"
