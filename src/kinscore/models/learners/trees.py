"""Gradient-boosted trees, by LightGBM, with their size set by the labels and their number by validation."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_matrix, hstack

from kinscore.data.design import Design
from kinscore.linalg.threads import parallel_map
from kinscore.models.learners.contract import Average, Examples, Learner, Rule
from kinscore.models.learners.forest import Forest
from kinscore.progress import counting

if TYPE_CHECKING:
    import lightgbm

FOLDS = 5
# Folds are run until this many labels have been held out.
_HELD_OUT = 10_000
# The held-out loss is read after each stride of rounds, and must fall by this share within the patience.
_STRIDE, _PATIENCE, _WORTHWHILE = 5, 3, 1e-3
_MAX_ROUNDS, _MAX_TREES = 600, 2000
# Up to this many sparse columns are quicker held dense.
_FEW_SPARSE = 64
_this_thread = threading.local()


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """Its rule is the mean of the folds' fits, which is steadier than a refit and costs nothing more.

    :param fewest_labels: with fewer telling ones than this, no tree is grown.
    """

    fewest_labels: int = 10

    def fit(self, examples: Examples, seed: int) -> Rule:
        _, examples = examples.thinned(seed)
        return self.cross_fit(examples, stopping_folds(examples, seed), seed)

    def cross_fit(self, examples: Examples, folds: np.ndarray, seed: int, offset: np.ndarray | None = None) -> Average:
        """All folds stop at the same round. With an ``offset``, a margin for each row, the rule gives what to add."""
        count, start = int(folds.max()) + 1, examples.constant if offset is None else np.zeros(offset.shape[1])
        texts = [""] * count
        if examples.telling >= self.fewest_labels and examples.design.width > 1 and count and folds.any():
            texts = _grow(examples, folds, np.tile(start, (len(examples), 1)) if offset is None else offset, seed)
        return Average(tuple(Forest.parse(text, start, examples.scale) for text in texts))


def stopping_folds(examples: Examples, seed: int, parts: int = 1) -> np.ndarray:
    """Deal as many folds as it takes to tell when to stop, each in adjacent parts. The other rows get −1."""
    dealt, needed = examples.deal(FOLDS * parts, seed), -(-_HELD_OUT * FOLDS // max(1, examples.telling))
    if dealt.max() + 1 < FOLDS * parts:
        return dealt
    return np.where(dealt % FOLDS < needed, dealt % FOLDS * parts + dealt // FOLDS, -1)


def as_matrix(design: Design) -> np.ndarray | csr_matrix:
    dense = design.dense.astype(np.float32, copy=False)
    if design.sparse.shape[1] > _FEW_SPARSE:
        return csr_matrix(hstack([csr_matrix(dense), design.sparse], format="csr", dtype=np.float32))
    return np.hstack([dense, design.sparse.astype(np.float32).toarray()]) if design.sparse.shape[1] else dense


def _settings(examples: Examples, seed: int) -> dict[str, Any]:
    labels, classes, is_wide = examples.telling, examples.classes, examples.design.sparse.shape[1] > _FEW_SPARSE
    objective = {0: {"objective": "l2"}, 2: {"objective": "binary"}}
    return objective.get(classes, {"objective": "multiclass", "num_class": classes}) | {
        "learning_rate": 0.1 if classes < 3 else 0.25,
        "num_leaves": int(np.clip(np.sqrt(labels / max(1, classes - 1)) / 3, 4, 63)),
        "min_data_in_leaf": int(np.clip(labels**0.25, 3, 20)),
        "max_depth": 8,
        "lambda_l2": 3.0,
        "max_delta_step": 2.0 if classes else 0.0,
        "feature_fraction": float(np.clip(4 / np.sqrt(examples.design.width), 0.3, 1)),
        "max_bin": 31 if labels <= 2000 else 127 if examples.design.width < 100 else 63,
        "enable_bundle": bool(examples.design.sparse.shape[1]),
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": 200_000 if is_wide else max(3000, 300_000 // examples.design.width),
        "metric": "None",
        "seed": seed % 2**31,
        # OpenMP's threads do not survive a fork, so the folds share the cores instead.
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise" if len(examples) <= 1000 and not is_wide else "force_row_wise": True,
        "use_missing": False,
        "verbose": -1,
    }


def _silence_this_thread() -> None:
    """LightGBM keeps a log level for each thread, and sets it only where it reads parameters."""
    import lightgbm

    if not hasattr(_this_thread, "is_silent"):
        lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1, "num_threads": 1}).construct()
        _this_thread.is_silent = True


def _grow(examples: Examples, folds: np.ndarray, offset: np.ndarray, seed: int) -> list[str]:
    """Return each fold's trees, at the round with the least held-out loss over all folds."""
    import lightgbm

    settings, classes = _settings(examples, seed), examples.classes
    label = examples.target if classes else (examples.target - offset[:, 0]) / examples.scale
    initial = offset if classes > 2 else offset[:, 1] - offset[:, 0] if classes else np.zeros(len(label))
    whole = lightgbm.Dataset(as_matrix(examples.design), label, weight=examples.weight, params=settings).construct()
    if not any(whole.feature_num_bin(column) > 1 for column in range(whole.num_feature())):
        return [""] * (folds.max() + 1)

    def prepare(fold: int) -> "lightgbm.Booster":
        sides = [np.flatnonzero(side) for side in (folds != fold, folds == fold)]
        train, test = (whole.subset(rows.tolist()).construct().set_init_score(initial[rows]) for rows in sides)
        metric = {0: "l2", 2: "binary_logloss"}.get(classes, "multi_logloss")
        booster = lightgbm.Booster(settings | {"metric": metric}, train)
        test.reference = train
        return booster.add_valid(test, "held out")

    def advance(booster: "lightgbm.Booster") -> float:
        _silence_this_thread()
        for _ in range(_STRIDE):
            booster.update()
        return float(booster.eval_valid()[0][2])

    boosters = [prepare(fold) for fold in range(folds.max() + 1)]
    losses = [sum(booster.eval_valid()[0][2] for booster in boosters)]
    # Over many labels the loss falls and rises smoothly, so the first rise is the turn.
    patience = 1 if examples.telling > 2 * _HELD_OUT else 2 if examples.telling > _HELD_OUT / 2 else _PATIENCE
    with counting("Steps of boosting") as step:
        while len(losses) * _STRIDE <= min(_MAX_ROUNDS, max(2 * _STRIDE, _MAX_TREES // max(1, classes))):
            losses.append(sum(parallel_map(advance, boosters)))
            step()
            if len(losses) > patience and min(losses[-patience:]) > (1 - _WORTHWHILE) * min(losses[:-patience]):
                break
    rounds = _STRIDE * int(np.argmin(losses))
    return [booster.model_to_string(rounds) if rounds else "" for booster in boosters]
