"""What is timed. A subject is a whole job, or one call that only the library offers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import kinscore
from benchmarks.everything.places import OUTPUTS, SOURCES
from benchmarks.everything.shapes import PERIODS, SHAPES

# Its columns are past the limit of the temporal models, and need a penalty, which gmm does not take.
_TOO_WIDE = ("wide",)


@dataclass(frozen=True)
class Subject:
    """:param keys: those of the job that differ from a graph-blind regression's, from Parquet to DuckDB.
    :param call: is timed on the loaded data, in place of the job.
    :param most_nodes: past this the model refuses, or samples for hours. It runs at that size in place of any larger.
    :param refuses: the shapes that its model refuses. It runs on communities in their place.
    """

    keys: dict = field(default_factory=dict)
    layout: str = "graph"
    source: str = "parquet"
    output: str = "duckdb"
    call: Callable | None = None
    most_nodes: int = 2**31
    refuses: tuple[str, ...] = ()

    def job(self, shape, sources, output):
        job = {"name": "everything", "target": "amount", "features": SHAPES[shape].features, "model": "linear"}
        job |= sources | self.keys | {"output": output | self.keys.get("output", {})}
        if self.layout == "acyclic":
            job["edges"] = job["edges"] | {"directed": True}
        if self.layout in PERIODS:
            job |= {"nodes": job["nodes"] | {"time": "day"}, "edges": job["edges"] | {"time": "at"}, "horizon": "1 day"}
        left_out = ["nodes", "target", "features"] if job.get("task") == "links" else []
        left_out += ["edges"] if self.layout == "series" else []
        return {key: value for key, value in job.items() if key not in left_out}


def _models(names, label="", layout="graph", keys=None, refuses=(), **options):
    """Name each by its model, its options' values and the label."""
    words = [*(value if isinstance(value, str) else key for key, value in options.items()), *label.split()]
    refuses = _TOO_WIDE if layout == "series" else refuses
    return {
        "/".join(["model", name, *words]): Subject(
            (keys or {}) | {"model": {"name": name, **options}}, layout, refuses=refuses
        )
        for name in names.split()
    }


def _on_target(name, values=lambda data: data.target):
    return Subject(call=lambda data: getattr(kinscore, name)(data.graph, values(data)))


def _mean(data):
    return np.nanmean(data.target)


def _resampled(method):
    return Subject(call=lambda data: kinscore.bootstrap(data, _mean, method, replicates=20))


_TWO, _LINKS, _AUTOREGRESSIVE = {"target": "churned"}, {"task": "links"}, "lag error combined durbin slx"
_MODELS = [
    _models(f"auto linear boosting {_AUTOREGRESSIVE} clustering_tree"),
    _models("ising neighbour_vote dependency_network markov_network probability_tree", keys=_TWO),
    _models("bayesian_network", layout="acyclic", keys=_TWO),
    _models("ar_error ar_lag arch", layout="series"),
    _models("auto", "two_classes", keys=_TWO),
    _models("auto ising", "five_classes", keys={"target": "kind"}),
    _models("auto", "positive_only", keys={"target": "confirmed", "labels": "positive_only"}),
    _models("auto linear boosting neighbour_vote clustering_tree", "multilabel", keys={"target": "tags"}),
    _models("auto", "two_targets", keys={"target": ["amount", "churned"]}),
    _models("auto lag", "panel", "panel"),
    _models("ising", "panel", "panel", _TWO),
    _models("auto", "links", keys=_LINKS),
    _models("latent_space ergm block_model", keys=_LINKS),
    _models(_AUTOREGRESSIVE, estimator="bayes"),
    # It needs every neighbour's label.
    _models(_AUTOREGRESSIVE, keys={"target": "complete", "score": "all"}, refuses=_TOO_WIDE, estimator="gmm"),
    *(_models("ar_error", layout="series", estimator=each) for each in ("cochrane_orcutt", "durbin", "hildreth_lu")),
    _models("ar_error", layout="series", estimator="bayes"),
    _models("ar_lag", layout="series", estimator="iv"),
    {
        "model/latent_space/bayes": Subject(
            _LINKS | {"model": {"name": "latent_space", "estimator": "bayes", "draws": 100}}, most_nodes=500
        )
    },
    # Without a triangle, the term for shared partners is infinite.
    {
        "model/ergm/mcmc": Subject(
            _LINKS | {"model": {"name": "ergm", "estimator": "mcmc"}}, most_nodes=1000, refuses=("grid", "bipartite")
        )
    },
    _models("error", learner="boosting"),
    *(_models("ising", keys=_TWO, learner=each) for each in ("boosting", "network")),
    _models("ising dependency_network", keys=_TWO, inference="gibbs"),
    {
        f"model/clustering_tree/bagging/{method}": Subject(
            {"model": {"name": "clustering_tree", "alpha": 0.5, "bagging": {"method": method, "members": 5}}}
        )
        for method in ("subgraph", "iid")
    },
]
_OF_ANY_NUMBERS = ["moran", "geary", "relational_autocorrelation", "correlogram", "local_moran", "local_geary"]

SUBJECTS = {
    **{name: subject for each in _MODELS for name, subject in each.items()},
    "diagnostic/thorough": Subject({"diagnostics": "thorough"}),
    "diagnostic/select": Subject({"select": True}),
    **{f"diagnostic/{name}": _on_target(name) for name in _OF_ANY_NUMBERS},
    **{
        f"diagnostic/{name}": _on_target(name, lambda data: data.target**2) for name in ("getis_ord", "local_getis_ord")
    },
    "diagnostic/join_counts": _on_target("join_counts", lambda data: np.sign(data.target)),
    "diagnostic/diagnose": Subject(call=lambda data: kinscore.diagnose(data)),
    "diagnostic/screen": Subject(call=lambda data: kinscore.screen(data)),
    **{
        f"bootstrap/{method}": Subject({"validation": {"bootstrap": method}})
        for method in ("community", "subgraph", "iid", "hac")
    },
    "bootstrap/time_blocks": Subject(
        {"model": "ar_error", "validation": {"bootstrap": "time_blocks"}}, "series", refuses=_TOO_WIDE
    ),
    **{f"bootstrap/{method}/statistic": _resampled(method) for method in ("community", "subgraph", "iid")},
    **{f"source/{name}": Subject(source=name) for name in SOURCES},
    **{f"output/{name}": Subject(output=name) for name in OUTPUTS},
    **{f"output/{mode}": Subject({"output": {"mode": mode}}) for mode in ("merge", "replace")},
    "output/local": Subject({"output": {"local": True}}),
    "output/classes": Subject({"target": "kind", "output": {"classes": True}}),
    "output/reasons": Subject({"model": "lag", "output": {"reasons": True}}),
    "output/positions": Subject(_LINKS | {"model": "block_model", "output": {"positions": True}}),
}
