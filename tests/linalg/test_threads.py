import os
import subprocess
import sys

from tests.conftest import ROOT

SCRIPT = """
import hashlib, numpy as np, kinscore
from tests import synthetic
random = np.random.default_rng(0)
relation = synthetic.graph("communities", 70_000, random)
features, target = synthetic.autoregressive("lag", relation, random, 0.5)
data = synthetic.dataset(relation, synthetic.hide(target, 0.8, random), features)
fitted = kinscore.fit(data, "lag")
tables = fitted.coefficients, fitted.metrics, fitted.score(data)
print(hashlib.sha256(repr([table.to_pylist() for table in tables]).encode()).hexdigest())
"""


def test_results_do_not_depend_on_the_number_of_threads():
    def digest(threads):
        environment = os.environ | {"KINSCORE_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=ROOT, text=True).strip()

    one = digest("1")
    assert len(one) == 64
    assert digest("4") == one
