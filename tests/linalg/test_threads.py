import os
import subprocess
import sys
import threading
import time

import numpy as np
from threadpoolctl import threadpool_limits

from kinscore.linalg import threads
from tests.conftest import ROOT
from tests.support.servers import wait_for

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


def test_a_nested_map_takes_a_core_that_falls_free(monkeypatch):
    pool = threads._Pool(2)
    monkeypatch.setattr(threads, "_pool", lambda: pool)
    seen = set()

    def note(_):
        if len(seen) < 2:
            seen.add(threading.get_ident())
            time.sleep(0.01)

    threads.together(lambda: None, lambda: threads.parallel_map(note, range(1000)))
    assert len(seen) == 2


def test_nested_maps_keep_their_order_and_about_the_number_of_cores(monkeypatch):
    pool, busy, most = threads._Pool(3), [], []
    monkeypatch.setattr(threads, "_pool", lambda: pool)

    def tree(depth, number=0):
        if depth:
            return threads.parallel_map(lambda at: tree(depth - 1, 4 * number + at), range(4))
        busy.append(None)
        most.append(len(busy))
        time.sleep(0.001)
        busy.pop()
        return number

    assert np.ravel(tree(4)).tolist() == list(range(256))
    assert 2 <= np.median(most) <= 3
    wait_for(lambda: pool._free == 2)


def test_blas_is_held_until_the_last_of_overlapping_callers_leaves():
    def counts():
        return {each["num_threads"] for each in threads._blas().select(user_api="blas").info()}

    first, second = threads.own_threads(), threads.own_threads()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts() == {1}
        assert counts() == {2}
