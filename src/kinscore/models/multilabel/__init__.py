"""The models of a target that is a set of labels. Each shares its work among the labels."""

from kinscore.models.multilabel.auto import LabelAuto
from kinscore.models.multilabel.baselines import LabelBoosting, LabelLinear

__all__ = ["LabelAuto", "LabelBoosting", "LabelLinear"]
