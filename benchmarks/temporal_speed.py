"""The temporal fits with their classical errors, on one series in memory, beside statsmodels and arch.

The peers take one series, and only SARIMAX takes gaps, so a panel with gaps is timed alone.
"""

import numpy as np
from arch.univariate import ARCH, LS
from statsmodels.regression.linear_model import GLSAR
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.statespace.sarimax import SARIMAX

from benchmarks.results import Figure
from benchmarks.timing import timed
from kinscore.diagnostics.serial import serial_tests
from kinscore.models.temporal import Arch, ArError, ArLag
from tests.series import dataset, draw, figures

CASES = {
    "ar_error": (ArError(), "SARIMAX", lambda x, y: SARIMAX(y, x, (1, 0, 0)).fit(disp=False).bse),
    "cochrane_orcutt": (ArError("cochrane_orcutt"), "GLSAR", lambda x, y: GLSAR(y, x).iterative_fit(20).bse),
    "ar_lag": (ArLag(), "AutoReg", lambda x, y: AutoReg(y, 1, exog=x[:, 1:]).fit().bse),
    "arch": (Arch(), "arch", lambda x, y: LS(y, x[:, 1:], volatility=ARCH(1)).fit(disp="off").std_err),
}


def seconds_to_fit(model, data):
    return timed(lambda: figures(model.fit(data)))[0]


def run(sizes):
    random = np.random.default_rng(0)
    for size in sizes:
        x, y = draw("error", random, size, alpha=0.3)
        panel, kept = draw("error", random, 50, size // 50, alpha=0.3), random.random((size // 50, 50)) > 0.1
        for name, (model, peer, fit) in CASES.items():
            ours, theirs = seconds_to_fit(model, dataset(x, y)), timed(fit, np.vander(x[0], 2, True), y[0])[0]
            yield Figure(f"{size:,} rows, {name}: seconds", ours)
            yield Figure(f"{size:,} rows, {name}: times as fast as {peer}", theirs / ours)
            yield Figure(
                f"{size:,} rows, {name}: seconds on a panel with gaps", seconds_to_fit(model, dataset(*panel, kept))
            )
        yield Figure(
            f"{size:,} rows: seconds for the serial tests",
            timed(serial_tests, dataset(*panel, kept), False)[0],
            at_most=1,
        )
