"""Whether the block model finds planted blocks, their number and the rates of errors, and the leaning of blogs."""

from itertools import product

import numpy as np

from benchmarks.public_data import DATA, has_data
from benchmarks.results import Figure
from kinscore.models.links.blocks import BlockModel
from kinscore.models.links.blocks.report_rates import estimate_errors
from tests.links import planted_blocks as graphs

KINDS = {True: "degree-corrected", False: "plain"}
SHAPES = graphs.SHAPES | {"cycle": graphs.CYCLE, "12 groups": np.eye(12) + 0.01}


def recovery(draw, size, repeats):
    for name, shape in SHAPES.items():
        counts, agreements = [], []
        for corrected, directed, seed in product(KINDS, (True, False)[: 2 - (name == "cycle")], range(repeats)):
            data, known, *_ = draw(shape, size, np.random.default_rng(seed), directed, hubs=corrected)
            found = BlockModel(degree_corrected=corrected).fit(data, seed).layout().blocks
            counts.append(found.max() + 1 == len(shape))
            agreements.append(graphs.agreement(found, known))
        label = f"{name}, {size:,} nodes, {len(counts)} graphs"
        yield Figure(f"{label}: share with the planted number of blocks", np.mean(counts), at_least=0.95)
        yield Figure(f"{label}: share of nodes in the right block", np.mean(agreements), at_least=0.95)


def error_rates(repeats=400):
    truth, rates, random = (
        graphs.planted([[1]], 200, np.random.default_rng(0))[0],
        (0.3, 0.01),
        np.random.default_rng(1),
    )
    found = [estimate_errors(graphs.reported(truth, 3, *rates, random), None, None)[1] for _ in range(repeats)]
    for rate, terms in zip(rates, zip(*found, strict=True), strict=True):
        estimates, errors = np.array([(term.estimate, term.classical_std_error) for term in terms]).T
        name = f"{terms[0].name} of {rate}, 3 rounds"
        yield Figure(f"{name}: mean estimate", estimates.mean(), 0.98 * rate, 1.02 * rate)
        yield Figure(f"{name}: coverage of 95% intervals", np.mean(abs(estimates - rate) < 1.96 * errors), 0.92, 0.98)


def blogs():
    for corrected, directed in product(KINDS, (False, True)):
        data, leaning = graphs.political_blogs(DATA, directed)
        two, chosen = (
            [BlockModel(count, corrected).fit(data, seed).layout().blocks for seed in range(5)] for count in (2, None)
        )
        name = f"polblogs, {KINDS[corrected]}, {'directed' if directed else 'undirected'}"
        least = min(graphs.agreement(each, leaning) for each in two)
        yield Figure(f"{name}: two blocks' agreement, worst of 5 seeds", least, 0.94 if corrected else None)
        yield Figure(f"{name}: blocks chosen, median", np.median([each.max() + 1 for each in chosen]))
        nested = np.mean([graphs.crossed(each, leaning).max(axis=1).sum() for each in chosen])
        yield Figure(f"{name}: blogs that lean as their block does", nested)


def run(sizes):
    yield from recovery(graphs.planted, 600, 10)
    yield from recovery(graphs.large_planted, 30_000, 1)
    yield from error_rates()
    if has_data():
        yield from blogs()
