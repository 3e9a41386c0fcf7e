"""The models, by the name that a job gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

from kinscore.data import Task
from kinscore.errors import JobError
from kinscore.models.contract import Fitted, Influence, Model, Term
from kinscore.models.on_demand import OnDemand

__all__ = ["MODELS", "Fitted", "Influence", "Model", "Term", "build_model"]

_CLASSES = ("classification", "positive_only")
_SINGLE = ("regression", *_CLASSES)
_ANY = (*_SINGLE, "multilabel")


def _by_task(tasks: Sequence[str], place: str, **others: str) -> OnDemand[type[Model]]:
    return OnDemand(**dict.fromkeys(tasks, place), **others)


MODELS: dict[str, Mapping[str, type[Model]]] = {
    "auto": _by_task(_SINGLE, "auto:Auto", multilabel="multilabel:LabelAuto"),
    "constant": _by_task(_ANY, "constant:Constant"),
    "linear": _by_task(_CLASSES, "ising:Logistic", regression="linear:Linear", multilabel="multilabel:LabelLinear"),
    "boosting": _by_task(_SINGLE, "boosting:Boosting", multilabel="multilabel:LabelBoosting"),
    "lag": OnDemand(regression="autoregression:Lag"),
    "error": OnDemand(regression="autoregression:Error"),
    "combined": OnDemand(regression="autoregression:Combined"),
    "durbin": OnDemand(regression="autoregression:Durbin"),
    "slx": OnDemand(regression="autoregression:Slx"),
    "ar_error": OnDemand(regression="temporal:ArError"),
    "ar_lag": OnDemand(regression="temporal:ArLag"),
    "arch": OnDemand(regression="temporal:Arch"),
    "ising": _by_task(_CLASSES, "ising:Ising"),
    "dependency_network": _by_task(_SINGLE, "dependency:DependencyNetwork"),
    "neighbour_vote": _by_task(_ANY, "collective:NeighbourVote"),
    "markov_network": _by_task(_CLASSES, "collective:MarkovNetwork"),
    "bayesian_network": _by_task(_CLASSES, "collective:BayesianNetwork"),
    "clustering_tree": _by_task(_ANY, "trees.clustering:ClusteringTree"),
    "probability_tree": _by_task(_SINGLE, "trees.probability:ProbabilityTree"),
}


def build_model(name: str, task: Task, options: Mapping[str, Any] | None = None) -> Model:
    if task.kind not in MODELS[name]:
        suited = ", ".join(other for other, kinds in MODELS.items() if task.kind in kinds and other != "constant")
        raise JobError(f'model: {name} cannot do {task.kind}, which "{task.target}" needs. Use {suited}.')
    return MODELS[name][task.kind](**(options or {}))
