"""Predictive clustering trees that weigh variance against autocorrelation: Stojanova's SCLUS, NCLUS and NHMC."""

from kinscore.models.trees.clustering.model import ClusteringTree

__all__ = ["ClusteringTree"]
