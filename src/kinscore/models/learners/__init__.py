"""Graph-blind learners on a design matrix, from which the models that use links are built."""

from kinscore.models.learners.contract import Average, Examples, Learner, Rule
from kinscore.models.learners.linear import LinearLearner
from kinscore.models.learners.network import Network
from kinscore.models.learners.trees import BoostedTrees

__all__ = ["LEARNERS", "Average", "BoostedTrees", "Examples", "Learner", "Network", "Rule"]

LEARNERS: dict[str, type[Learner]] = {"linear": LinearLearner, "boosting": BoostedTrees, "network": Network}
