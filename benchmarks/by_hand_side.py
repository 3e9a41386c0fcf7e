"""What a team writes by hand: neighbour means in SQL, LightGBM with five folds and early stopping, a refit, a write.

Its arguments are a folder, the target and the features. It reads nodes.parquet and edges.parquet there, and writes the
table scores of by_hand.duckdb.
"""

import sys
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import pyarrow as pa

folder, target, *features = sys.argv[1:]
means = ", ".join(f"avg(other.{name}::DOUBLE) AS mean_{name}" for name in [target, *features])
query = f"""
WITH links AS (SELECT src, dst FROM read_parquet($edges) UNION ALL SELECT dst, src FROM read_parquet($edges)),
near AS (
    SELECT src AS id, count(*) AS degree, count(other.{target}) AS labelled, {means}
    FROM links JOIN read_parquet($nodes) other ON other.id = dst WHERE src <> dst GROUP BY src
)
SELECT own.id, own.{target}::DOUBLE AS target, {", ".join(features)}, near.* EXCLUDE (id)
FROM read_parquet($nodes) own LEFT JOIN near USING (id)
"""
database = duckdb.connect(Path(folder) / "by_hand.duckdb")
paths = {name: str(Path(folder) / f"{name}.parquet") for name in ("nodes", "edges")}
ids, labels, *columns = (each.to_numpy() for each in database.sql(query, params=paths).to_arrow_table().columns)
design, is_known = np.column_stack(columns).astype(np.float32), ~np.isnan(labels)

is_binary = np.isin(labels[is_known], (0, 1)).all()
settings = {"objective": "binary" if is_binary else "l2", "verbose": -1}
examples = lightgbm.Dataset(design[is_known], labels[is_known])
stopping = [lightgbm.early_stopping(10, verbose=False)]
losses = lightgbm.cv(settings, examples, 1000, nfold=5, stratified=False, callbacks=stopping)
model = lightgbm.train(settings, examples, len(next(iter(losses.values()))))

column = "probability" if is_binary else "prediction"
database.register("found", pa.table({"id": ids[~is_known], column: model.predict(design[~is_known])}))
database.execute("CREATE OR REPLACE TABLE scores AS FROM found")
database.close()
