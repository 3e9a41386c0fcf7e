"""The dependency network's options, and the kind of inference that a dataset calls for."""

from dataclasses import dataclass, replace

from kinscore.data import Dataset, PositiveOnly
from kinscore.models.contract import Fitted, Model
from kinscore.models.dependency.gibbs import fit_gibbs
from kinscore.models.dependency.inputs import Inputs, Network
from kinscore.models.dependency.iterative import FittedRounds, fit_node_by_node, fit_rounds
from kinscore.models.learners import LEARNERS
from kinscore.models.trees.probability import TreeLearner

# With fewer labels than this, a target's inferred values are too poor to learn from.
_FEWEST_LABELS = 15


@dataclass(frozen=True)
class DependencyNetwork(Model):
    learner: str = "linear"
    inference: str = "iterative"
    joint: bool = True

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> Fitted:
        usable = [each for each in data.companions if len(each.training_rows) >= _FEWEST_LABELS]
        data = replace(data.observed, companions=tuple(usable))
        network = Network(Inputs.of(data), data)
        learner = TreeLearner(data) if self.learner == "probability_tree" else LEARNERS[self.learner]()
        fitted: Fitted | None = None
        if self.joint and _has_values_to_infer(data):
            fitted = (fit_gibbs if self.inference == "gibbs" else fit_rounds)(network, learner, seed)
        return fitted or FittedRounds(network.inputs, (), fit_node_by_node(network, learner, seed))


def _has_values_to_infer(data: Dataset) -> bool:
    """A panel's links point only at known outcomes, and with confirmed cases alone no label is unknown."""
    if data.timeline is not None or isinstance(data.task, PositiveOnly) or len(data.training_rows) < _FEWEST_LABELS:
        return False
    return bool(data.companions) or bool(data.graph.degrees.any())
