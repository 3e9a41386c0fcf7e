"""Tests of features against the target that allow for the autocorrelation of both."""

from kinscore.screening.features import screen, select_features

__all__ = ["screen", "select_features"]
