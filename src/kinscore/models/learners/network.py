"""A neural network with one hidden layer of rectified units, trained by Adam and stopped by validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.design import Design
from kinscore.models.learners.contract import Average, Examples, Learner, Rule
from kinscore.models.learners.trees import as_matrix, stopping_folds
from kinscore.progress import counting
from kinscore.seeds import generator
from kinscore.stored import stored

_FEWEST_LABELS = 10
_LEARNING_RATE = 0.01
# The precision of a normal prior on each weight, so the decay fades as the labels grow.
_PRIOR = 1.0
# The held-out loss is read after each epoch, and must fall by this share within the patience.
_PATIENCE, _WORTHWHILE = 5, 1e-3
_MAX_EPOCHS = 200


@stored("layers")
@dataclass(frozen=True, eq=False)
class Layers(Rule):
    """max(0, X · hidden) · output + start. The design's column of ones carries the hidden units' biases."""

    hidden: np.ndarray
    output: np.ndarray
    start: np.ndarray

    def margins(self, design: Design) -> np.ndarray:
        if not len(self.output):
            return np.tile(self.start, (len(design), 1))
        return np.maximum(design.dot(self.hidden, float), 0) @ self.output + self.start


@dataclass(frozen=True)
class Network(Learner):
    """Its rule is the mean of the folds' fits, which is steadier than a refit and costs nothing more."""

    units: int = 32

    def fit(self, examples: Examples, seed: int) -> Rule:
        return self.cross_fit(examples, stopping_folds(examples, seed), seed)

    def cross_fit(self, examples: Examples, folds: np.ndarray, seed: int) -> Average:
        """All folds stop at the same epoch, which is before the first where no epoch beats the constant."""
        count = int(folds.max()) + 1
        best = [Layers(np.empty((0, 0)), np.empty((0, 0)), examples.constant)] * count
        if len(examples) < _FEWEST_LABELS or examples.design.width == 1 or np.all(folds == 0):
            return Average(tuple(best))
        held_out = [examples.take(np.flatnonzero(folds == fold)) for fold in range(count)]

        def loss(members: list[Layers]) -> float:
            pairs = zip(members, held_out, strict=True)
            return float(sum(each.losses(member.margins(each.design)).sum() for member, each in pairs))

        rests = (examples.take(np.flatnonzero(folds != fold)) for fold in range(count))
        runs = [self._epochs(rest, generator(seed, "network", fold)) for fold, rest in enumerate(rests)]
        losses = [loss(best)]
        with counting("Epochs") as step:
            for _ in range(_MAX_EPOCHS):
                members = [next(run) for run in runs]
                losses.append(loss(members))
                step()
                if losses[-1] < min(losses[:-1]):
                    best = members
                recent, earlier = losses[-_PATIENCE:], losses[:-_PATIENCE]
                if earlier and not min(recent) < (1 - _WORTHWHILE) * min(earlier):
                    break
        return Average(tuple(best))

    def _epochs(self, examples: Examples, random: np.random.Generator) -> Iterator[Layers]:
        """Yield the network after each pass over the examples. A number is fitted standardised."""
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        size, classes, start, scale = len(examples), examples.classes, examples.constant, examples.scale
        batch = int(np.clip(size // 10, min(size, 16), 512))
        network = (MLPClassifier if classes else MLPRegressor)(
            hidden_layer_sizes=(self.units,),
            alpha=_PRIOR * batch / size,
            batch_size=batch,
            learning_rate_init=_LEARNING_RATE,
            random_state=np.random.RandomState(random.integers(2**32)),
        )
        target = examples.codes if classes else ((examples.target - start) / scale).astype(np.float32)
        matrix, weight = as_matrix(examples.design), examples.weight.astype(np.float32)
        known = {"classes": np.arange(classes)} if classes else {}
        # One step makes the arrays. Starting them from the constant saves the epochs that a rare class would take.
        network.partial_fit(matrix[:batch], target[:batch], sample_weight=weight[:batch], **known)
        network.coefs_[1] *= 0.1
        network.intercepts_[1][:] = np.diff(start) if classes == 2 else start if classes else 0
        while True:
            finished = len(network.loss_curve_)
            network.partial_fit(matrix, target, sample_weight=weight)
            if len(network.loss_curve_) == finished:
                # scikit-learn turns an interrupt into a warning.
                raise KeyboardInterrupt
            layers = _layers(network.coefs_, network.intercepts_, classes)
            yield (
                layers if classes else replace(layers, output=scale * layers.output, start=start + scale * layers.start)
            )


def _layers(weights: list[np.ndarray], biases: list[np.ndarray], classes: int) -> Layers:
    hidden, output, start = weights[0].copy(), weights[1].astype(float), biases[1].astype(float)
    hidden[0] += biases[0]
    if classes == 2:
        output, start = np.pad(output, ((0, 0), (1, 0))), np.append(0, start)
    return Layers(hidden, output, start)
