"""The dataset that every model, diagnostic and bootstrap reads."""

from kinscore.data.dataset import Dataset
from kinscore.data.features import Features
from kinscore.data.link_data import LinkData
from kinscore.data.multilabel import MultiLabel
from kinscore.data.plain_tasks import Classification, Regression
from kinscore.data.positive_only import PositiveOnly
from kinscore.data.segments import Segments
from kinscore.data.targets import Targets
from kinscore.data.task import Task
from kinscore.data.timeline import Timeline

__all__ = [
    "Classification",
    "Dataset",
    "Features",
    "LinkData",
    "MultiLabel",
    "PositiveOnly",
    "Regression",
    "Segments",
    "Targets",
    "Task",
    "Timeline",
]
