"""The dataset that every model, diagnostic and bootstrap reads."""

from kinscore.data.dataset import Dataset
from kinscore.data.features import Features
from kinscore.data.task import Classification, Regression, Task

__all__ = ["Classification", "Dataset", "Features", "Regression", "Task"]
