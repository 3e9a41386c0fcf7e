"""imdb's genre from its own tables, with half the labels hidden. Reads ../shared/data/imdb, if it is there."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import kinscore
from benchmarks.public_data import DATA, with_hidden
from benchmarks.results import Figure

IMDB = DATA / "imdb"
SEEDS = 5
CATEGORIES = ["color", "language", "country", "content_rating"]
CAST = {"path": IMDB / "movie_actors.parquet", "node": "movie_id", "via": "actor_id"}
CREDITS = {"path": IMDB / "movies.parquet", "via": "director_id"}
RELATIONS = {
    "director": {"same": "director_id"},
    "actor": {"through": CAST["path"], "node": "movie_id", "via": "actor_id"},
}
TABLES = {
    "actors": {"path": IMDB / "actors.parquet", "key": "id", "through": CAST, "features": ["facebook_likes"]},
    "director": {"path": IMDB / "directors.parquet", "key": "id", "through": CREDITS, "features": ["facebook_likes"]},
}


def error_rate(seed, model, **keywords):
    movies = pq.read_table(IMDB / "movies.parquet")
    numbers = [field.name for field in movies.schema if field.type in (pa.int64(), pa.float64())]
    truth = dict(zip(movies["id"].to_pylist(), movies["genre"].to_pylist(), strict=True))
    is_hidden = np.random.RandomState(seed).random_sample(len(movies)) >= 0.5
    nodes = with_hidden(movies, "genre", is_hidden)
    data = kinscore.load(nodes=nodes, target="genre", features=numbers + CATEGORIES, **keywords)
    scores = kinscore.fit(data, model).score(data).to_pylist()
    return np.mean([row["prediction"] != truth[row["id"]] for row in scores if truth[row["id"]] is not None])


def run(sizes):
    if not IMDB.is_dir():
        print(f"Skipped: {IMDB} is not there.")
        return
    blind = np.mean([error_rate(seed, "linear") for seed in range(SEEDS)])
    related = np.mean([error_rate(seed, "auto", relations=RELATIONS, tables=TABLES) for seed in range(SEEDS)])
    yield Figure("imdb, linear on the movies' own columns: error rate", blind)
    yield Figure("imdb, auto with shared directors and actors, and their tables: error rate", related)
    yield Figure("imdb: error over the graph-blind model's", related / blind, at_most=0.85)
