import numpy as np
import pytest

from kinscore.linalg.log_determinant import Moments, TraceSeries
from kinscore.linalg.series import resolvents
from tests import synthetic

RHOS = [-0.9, 0, 0.3, 0.95]


@pytest.mark.parametrize("directed", [False, True])
def test_resolvents_equal_dense_solves(directed):
    random = np.random.default_rng(0)
    relation, block = synthetic.graph("communities", 200, random, directed, True), random.standard_normal((200, 3))
    dense = synthetic.row_standardised(relation).toarray()
    for rho, found in zip(RHOS, resolvents(relation.row_standardised, RHOS, block, 1e-9), strict=True):
        assert found == pytest.approx(np.linalg.solve(np.eye(200) - rho * dense, block), abs=1e-7)


@pytest.mark.parametrize("directed", [False, True])
def test_the_trace_is_exact_when_the_probes_span_everything(directed):
    relation = synthetic.graph("nearest", 100, np.random.default_rng(0), directed, True)
    operator, dense = (
        relation.row_standardised if directed else relation.normalised,
        synthetic.row_standardised(relation),
    )
    sampled = Moments(operator, 10 * np.eye(100)).first(500)
    trace = TraceSeries(sampled, relation.mutual_sum(relation.inverse_degrees), not directed)
    for rho in RHOS:
        assert trace(rho) == pytest.approx(
            np.trace(dense @ np.linalg.inv(np.eye(100) - rho * dense.toarray())), abs=1e-6
        )
