"""The files of the job in docs/targets.md: articles on a ring, whose topics follow their place on it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from tests.test_guides import blocks

SIZE = 240
LINKS = [("acoustics", "music"), ("acoustics", "physics"), ("music", "arts"), ("physics", "science")]
LABELS = ["acoustics", "arts", "music", "physics", "science"]
TOPICS = [[["acoustics"], ["music"], [], ["physics", "arts"], ["science"]][row // 12 % 5] for row in range(SIZE)]
DRAWS = np.random.default_rng(0).random(SIZE)


def write_articles(folder, share=0.5, topics=TOPICS):
    """A larger share of known topics includes those of a smaller one."""
    known = [own if draw < share else None for own, draw in zip(topics, DRAWS, strict=True)]
    length = [len(own) for own in TOPICS] + np.random.default_rng(1).normal(size=SIZE)
    pq.write_table(pa.table({"id": range(SIZE), "topics": known, "length": length}), folder / "articles.parquet")


def articles_job(folder):
    write_articles(folder)
    src = np.tile(np.arange(SIZE), 2)
    pq.write_table(pa.table({"src": src, "dst": (src + np.repeat([1, 2], SIZE)) % SIZE}), folder / "citations.parquet")
    (folder / "topics.csv").write_text(*blocks("targets.md#lists-of-labels", "csv"))
    job = yaml.safe_load(*blocks("targets.md#lists-of-labels", "yaml"))
    job["output"]["database"] = str(folder / job["output"]["database"])
    return job | {"model": "neighbour_vote", "validation": {"folds": 2}}
