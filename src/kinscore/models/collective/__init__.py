"""Classifiers that infer the unknown labels together, or with ``joint=False`` each from known labels alone."""

from kinscore.models.collective.bayesian import BayesianNetwork
from kinscore.models.collective.markov import MarkovNetwork
from kinscore.models.collective.vote import NeighbourVote

__all__ = ["BayesianNetwork", "MarkovNetwork", "NeighbourVote"]
