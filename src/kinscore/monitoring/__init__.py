"""Watching a model over time: drift from its training run, live metrics, and whether a new model may replace it."""

from kinscore.monitoring.challenge import Contest, Standing, challenge
from kinscore.monitoring.drift import Profile, drift_table, emptied_features
from kinscore.monitoring.live import live_metrics, published_columns, rows_scored, runs_to_judge

__all__ = [
    "Contest",
    "Profile",
    "Standing",
    "challenge",
    "drift_table",
    "emptied_features",
    "live_metrics",
    "published_columns",
    "rows_scored",
    "runs_to_judge",
]
