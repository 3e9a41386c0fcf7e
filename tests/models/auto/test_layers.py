"""The blend's parts, each against dense algebra or a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, random_array

from kinscore.data.design import Design
from kinscore.linalg.product import compact
from kinscore.models.auto.links import Links
from kinscore.models.auto.matrices import Filter, Filtered, Table
from kinscore.models.auto.ridge import ridge_by_fold
from kinscore.models.auto.spreading import Spreading
from kinscore.models.auto.weights import Blend, Prior, cross_fit_weights
from kinscore.models.learners import Examples
from tests import synthetic


def test_each_folds_ridge_is_the_closed_form_without_it():
    random = np.random.default_rng(0)
    table, folds = random.standard_normal((300, 40)).astype(np.float32), np.arange(300) % 4 - 1
    target, weight = (
        table @ random.normal(0, 0.2, (40, 2)) + random.standard_normal((300, 2)),
        random.uniform(1, 2, 300),
    )
    coefficients, held_out = ridge_by_fold(Table(table), target, weight, folds)

    def exact(penalty):
        sides = [table.T * weight * (folds != fold) for fold in range(3)]
        return np.array([np.linalg.solve(side @ table + penalty * np.eye(40), side @ target) for side in sides])

    gaps = [np.linalg.norm(exact(penalty) - coefficients) for penalty in np.geomspace(0.1, 1000, 60)]
    assert min(gaps) < 0.05 * np.linalg.norm(coefficients)
    assert held_out == pytest.approx(np.einsum("ij,ijk->ik", table, coefficients[folds])[folds >= 0], abs=1e-4)


def test_filtered_features_act_as_the_matrix_that_is_never_formed():
    random = np.random.default_rng(0)
    relation, rows = synthetic.graph("nearest", 60, random, directed=True, weighted=True), np.arange(0, 60, 3)
    table = Table(random.random((60, 2), np.float32), compact(random_array((60, 9), density=0.3, rng=random)))
    mean, own = synthetic.row_standardised(relation).toarray(), np.hstack([table.dense, table.sparse.toarray()])
    whole = np.hstack([own, (0.5 * np.eye(60) + 0.3 * mean + 0.2 * mean @ mean) @ own])[rows]
    filters = [Filter(relation.row_standardised, terms) for terms in [(1,), (0.5, 0.3, 0.2)]]
    matrix, right, left = Filtered(table, filters, rows), *(random.random((n, 3), np.float32) for n in (22, 20))
    assert matrix.dot(right) == pytest.approx(whole @ right, abs=1e-4)
    assert matrix.transposed_dot(left) == pytest.approx(whole.T @ left, abs=1e-4)


def test_labels_spread_as_sums_over_walks_that_half_stop_at_a_label():
    random = np.random.default_rng(0)
    relation, visible = synthetic.graph("nearest", 80, random), random.random(80) < 0.4
    values, rows = (random.standard_normal((80, 1)) * visible[:, None]).astype(np.float32), np.flatnonzero(~visible)
    links = Links.of(synthetic.dataset(relation, np.zeros(80)))
    sources = Spreading(visible, {"y": values}, values, 0.4, rows).along(links).sources
    matrix, joint = relation.to_scipy().toarray(), synthetic.normalised(relation).toarray()
    near = np.linalg.solve(np.eye(80) - 0.4 * joint * (1 - visible / 2), joint)
    doubt = 0.3 * 0.4 / (1 - 0.4 * 0.8)
    assert sources["y one hop away", "edges"][:, 0] == pytest.approx(
        (matrix @ values[:, 0] / (matrix @ visible + 1))[rows], abs=1e-5
    )
    assert sources["y near", "edges"][:, 0] == pytest.approx(
        (near @ values[:, 0] / (near @ visible + doubt))[rows], abs=1e-4
    )


@pytest.mark.parametrize("is_signed", [True, False])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_weights_are_the_optimum_and_a_folds_margins_are_those_of_a_fit_without_it(classes, is_signed):
    random, size, outputs = np.random.default_rng(0), 1500, 4 if classes == 4 else 1
    sources, start = random.standard_normal((size, outputs, 4)).astype(np.float32), np.zeros(max(1, classes))
    signal = np.pad(sources @ [1, -0.5, 0.3, 1], ((0, 0), (len(start) - outputs, 0)))
    target = (
        (signal + random.gumbel(size=signal.shape)).argmax(axis=1) if classes else signal[:, 0] + random.random(size)
    )
    design = Design(np.ones((size, 1)), csr_array((size, 0)))
    whole = Blend(Examples(design, target, random.uniform(0.5, 1.5, size), classes, np.arange(size)), sources, start)
    parts = [whole.take(rows) for rows in np.array_split(np.arange(size), 5)]
    prior = Prior(np.array([True, True, True, False]), np.full(4 + outputs, 2.0), is_signed)
    bounds = [(None if is_signed else 0, None)] * 3 + [(0, 0)] + [(None, None)] * outputs

    def optimum(some):
        def objective(x):
            return sum(Blend(each.examples, each.sources.astype(float), start).loss(x) for each in some) + x @ x

        return minimize(objective, np.zeros(4 + outputs), bounds=bounds).x

    parameters, margins = cross_fit_weights(parts, prior, np.zeros(4 + outputs))
    assert parameters == pytest.approx(optimum(parts), abs=0.01)
    assert margins[:300] == pytest.approx(parts[0].margins(optimum(parts[1:])), abs=0.04)
