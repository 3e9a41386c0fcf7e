"""As ``fan_out``, for every other kind of unit: 21 DAG runs, a third of which wait for a dead worker to be noticed."""

from benchmarks import fan_out


def run(sizes):
    return fan_out.run(sizes, lambda kind: kind != "folds")
