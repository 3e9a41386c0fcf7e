"""The target as the blend's layers pass it around: centred, with a column for each output."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from kinscore.data import Dataset
from kinscore.models.learners import Examples
from kinscore.stored import stored

# The share of the classes' overall shares that is mixed into a vote before its logarithm is taken.
_DOUBT = 0.15


@stored("coding")
@dataclass(frozen=True, eq=False)
class Coding:
    """A number is standardised. A class is an indicator less its share; of two classes only the second is an output.

    :param start: the margin of a row about which nothing is known.
    """

    start: np.ndarray
    centre: np.ndarray
    scale: float

    @classmethod
    def of(cls, examples: Examples) -> "Coding":
        if not examples.classes:
            return cls(np.zeros(1), examples.constant, examples.scale)
        shares = np.exp(examples.constant).astype(np.float32)
        return cls(examples.constant, shares[1:] if examples.classes == 2 else shares, 1.0)

    @property
    def has_classes(self) -> bool:
        return len(self.start) > 1

    @property
    def outputs(self) -> int:
        return len(self.centre)

    def values(self, data: Dataset) -> np.ndarray:
        """Return a row for each node, of zeros where the label is unknown."""
        values = np.zeros((len(data), self.outputs), np.float32)
        columns = data.task.as_columns(data.target[data.labelled])[:, -self.outputs :]
        values[data.labelled] = (columns - self.centre) / self.scale
        return values

    def from_margins(self, margins: np.ndarray) -> np.ndarray:
        """Turn a learner's margins, in the target's own unit, into predicted values."""
        predicted = margins
        if self.has_classes:
            predicted = softmax(margins, axis=1) if self.outputs > 1 else expit(margins[:, 1:] - margins[:, :1])
        return ((predicted - self.centre) / self.scale).astype(np.float32)

    def linear(self, values: np.ndarray) -> np.ndarray:
        """Put values on the margins' scale, where a small change in a rare class's share counts for more."""
        return values / np.sqrt(self.centre * (1 - self.centre)) if self.has_classes else values

    def logarithmic(self, values: np.ndarray) -> np.ndarray:
        """Return the change in the logits that a vote for the classes stands for."""
        shares = np.clip(
            self.centre + values / (1 + _DOUBT), self.centre * _DOUBT / 2, 1 - (1 - self.centre) * _DOUBT / 2
        )
        return np.log(shares / self.centre) if self.outputs > 1 else logit(shares) - logit(self.centre)

    def change(self, margins: np.ndarray) -> np.ndarray:
        """Return how far a learner's logits are from the start."""
        moved = margins - self.start
        return moved[:, 1:] - moved[:, :1] if self.outputs == 1 else moved - moved.mean(axis=1, keepdims=True)

    def restore(self, margins: np.ndarray) -> np.ndarray:
        return margins if self.has_classes else self.centre + self.scale * margins
