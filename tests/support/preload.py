"""Imported by the tests' workers before they fork any task, so that each need not load the engine and its kernels."""

import gc

import airflow.sdk.execution_time.task_runner  # noqa: F401
import s3fs  # noqa: F401

import kinscore.operators
import kinscore.stages
from kinscore.demo.house_prices import house_prices

_tables = house_prices(100)
_data = kinscore.load(
    nodes={"table": _tables["houses"], "id": "parcel"},
    edges={"table": _tables["adjoining"], "src": "parcel", "dst": "neighbour"},
    target="price",
    features=["area", "style"],
)
kinscore.diagnose(_data)
_fitted = kinscore.fit(_data, "linear", folds=2)
_ = _fitted.metrics, _fitted.score(_data)
gc.freeze()
