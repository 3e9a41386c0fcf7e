"""Which labels are held out together, and what a fit may see while they are."""

from kinscore.validation.folds.plan import FOLDS, Fold, FoldsSetting, Plan, Scheme
from kinscore.validation.folds.schemes import plan_folds

__all__ = ["FOLDS", "Fold", "FoldsSetting", "Plan", "Scheme", "plan_folds"]
