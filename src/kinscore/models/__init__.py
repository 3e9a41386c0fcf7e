"""The models, by the name that a job gives them."""

from collections.abc import Mapping
from typing import Any

from kinscore.data import Task
from kinscore.errors import JobError
from kinscore.models.auto import Auto
from kinscore.models.autoregression import Combined, Durbin, Error, Lag, Slx
from kinscore.models.boosting import Boosting
from kinscore.models.collective import BayesianNetwork, MarkovNetwork, NeighbourVote
from kinscore.models.constant import Constant
from kinscore.models.contract import Fitted, Influence, Model, Term
from kinscore.models.dependency import DependencyNetwork
from kinscore.models.ising import Ising, Logistic
from kinscore.models.linear import Linear
from kinscore.models.multilabel import LabelAuto, LabelBoosting, LabelLinear
from kinscore.models.temporal import Arch, ArError, ArLag
from kinscore.models.trees.clustering import ClusteringTree
from kinscore.models.trees.probability import ProbabilityTree

__all__ = ["MODELS", "Fitted", "Influence", "Model", "Term", "build_model"]

MODELS: dict[str, dict[str, type[Model]]] = {
    "auto": dict.fromkeys(("regression", "classification", "positive_only"), Auto) | {"multilabel": LabelAuto},
    "constant": dict.fromkeys(("regression", "classification", "positive_only", "multilabel"), Constant),
    "linear": {"regression": Linear, "classification": Logistic, "positive_only": Logistic, "multilabel": LabelLinear},
    "boosting": dict.fromkeys(("regression", "classification", "positive_only"), Boosting)
    | {"multilabel": LabelBoosting},
    "lag": {"regression": Lag},
    "error": {"regression": Error},
    "combined": {"regression": Combined},
    "durbin": {"regression": Durbin},
    "slx": {"regression": Slx},
    "ar_error": {"regression": ArError},
    "ar_lag": {"regression": ArLag},
    "arch": {"regression": Arch},
    "ising": {"classification": Ising, "positive_only": Ising},
    "dependency_network": dict.fromkeys(("regression", "classification", "positive_only"), DependencyNetwork),
    "neighbour_vote": dict.fromkeys(("regression", "classification", "positive_only", "multilabel"), NeighbourVote),
    "markov_network": {"classification": MarkovNetwork, "positive_only": MarkovNetwork},
    "bayesian_network": {"classification": BayesianNetwork, "positive_only": BayesianNetwork},
    "clustering_tree": dict.fromkeys(("regression", "classification", "positive_only", "multilabel"), ClusteringTree),
    "probability_tree": dict.fromkeys(("regression", "classification", "positive_only"), ProbabilityTree),
}


def build_model(name: str, task: Task, options: Mapping[str, Any] | None = None) -> Model:
    if task.kind not in MODELS[name]:
        suited = ", ".join(other for other, kinds in MODELS.items() if task.kind in kinds and other != "constant")
        raise JobError(f'model: {name} cannot do {task.kind}, which "{task.target}" needs. Use {suited}.')
    return MODELS[name][task.kind](**(options or {}))
