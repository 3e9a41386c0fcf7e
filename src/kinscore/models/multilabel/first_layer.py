"""The learners that predict every label from features alone, a node's own and its neighbours'."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.models.auto.links import Links
from kinscore.models.auto.scaling import Scaling
from kinscore.models.auto.views import OWN_TREES, OWN_VIEWS, VIEWS, Views
from kinscore.models.multilabel.marks import LabelRule, Marks
from kinscore.models.multilabel.ridge import fit_ridge
from kinscore.models.multilabel.trees import fit_trees
from kinscore.seeds import generator
from kinscore.stored import stored

OWN_RIDGE, _, OWN_CURVE = OWN_VIEWS
SMOOTHED_RIDGE, NEIGHBOURS_CURVE = VIEWS[3], "curve on neighbours' features"
OWN = (OWN_RIDGE, OWN_CURVE, OWN_TREES)
FEATURES = (*OWN, SMOOTHED_RIDGE, NEIGHBOURS_CURVE)

# A curve has as many landmarks as keep its columns for all nodes within this many cells, and within these bounds.
_CURVE_CELLS, _LANDMARKS = 15_000_000, (64, 600)
# The kernel is the mean of Gaussians that fall to exp(−these) at the usual distance between two rows.
_SHARPNESS = (1.0, 4.0)


def as_design(columns: np.ndarray) -> Design:
    return Design.of_dense(np.column_stack([np.ones(len(columns), np.float32), columns]))


@stored("curve")
@dataclass(frozen=True, eq=False)
class Curve:
    """Columns on which a ridge regression is a kernel regression, by Nyström's method.

    :param landmarks: some points, in the ``unit``: the usual distance between two.
    :param whitening: the inverse root of the landmarks' kernel.
    """

    landmarks: np.ndarray
    unit: float
    whitening: np.ndarray

    @classmethod
    def of(cls, landmarks: np.ndarray) -> "Curve":
        unit = float(np.sqrt(2 * landmarks.var(axis=0).sum())) or 1.0
        curve = cls(landmarks / np.float32(unit), unit, np.empty(0))
        values, axes = np.linalg.eigh(curve._kernel(landmarks).astype(float))
        is_real = values > 1e-5 * values[-1]
        return replace(curve, whitening=(axes[:, is_real] / np.sqrt(values[is_real])).astype(np.float32))

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        # In double precision, as the whitening magnifies the rounding.
        points, landmarks = points.astype(float) / self.unit, self.landmarks.astype(float)
        closeness = 2 * points @ landmarks.T - np.sum(points**2, axis=1)[:, None] - np.sum(landmarks**2, axis=1)
        return np.asarray(sum(np.exp(each * closeness) for each in _SHARPNESS))

    def design(self, points: np.ndarray) -> Design:
        strips = np.array_split(points, 1 + len(points) // 4096)
        return as_design(np.vstack([(self._kernel(each) @ self.whitening).astype(np.float32) for each in strips]))


@stored("label_views")
@dataclass(frozen=True, eq=False)
class LabelViews:
    """What the first layer learns of the features and the graph before it reads a label."""

    encoding: Encoding
    scaling: Scaling
    curves: dict[str, Curve]

    @classmethod
    def fit(cls, encoding: Encoding, design: Design, links: Links, rows: np.ndarray, seed: int) -> "LabelViews":
        scaling = replace(Scaling.fit(encoding, design, links, rows, seed), waves=None)
        chosen = generator(seed, "landmarks").permutation(rows)[: np.clip(_CURVE_CELLS // len(design), *_LANDMARKS)]
        points = _points(Views(design, scaling, links))
        curves = {name: Curve.of(points[name][chosen]) for name in (OWN_CURVE, NEIGHBOURS_CURVE) if name in points}
        return cls(encoding, scaling, curves)

    def designs(self, views: Views) -> dict[str, Design]:
        """Return what each learner is fitted on, for every node."""
        points, own = _points(views), views.design.astype(np.float32)
        designs = {OWN_RIDGE: own, OWN_TREES: own, SMOOTHED_RIDGE: as_design(points[SMOOTHED_RIDGE])}
        return designs | {name: curve.design(points[name]) for name, curve in self.curves.items()}


def _points(views: Views) -> dict[str, np.ndarray]:
    """Dense columns: a node's own, and those beside the same smoothed and the graph's shape around it."""
    own = views.condensed
    smoothed = views.smoothing(own) if own.size else own
    both = np.hstack([own, 2 * smoothed, views.sizes])
    return {SMOOTHED_RIDGE: both} | ({OWN_CURVE: own, NEIGHBOURS_CURVE: both} if own.size else {})


def fit_rules(designs: dict[str, Design], marks: Marks, seed: int) -> dict[str, LabelRule]:
    return {
        name: fit_trees(design.take(marks.rows), marks, seed)
        if name == OWN_TREES
        else fit_ridge(design.take(marks.rows), marks)
        for name, design in designs.items()
    }
