"""Jensen and Neville's bias: how often a tree asks about a random attribute, with and without the correction."""

from dataclasses import replace
from functools import partial
from itertools import product
from zlib import crc32

import numpy as np
import pyarrow as pa

import kinscore
from benchmarks.results import Figure
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.trees.probability import ProbabilityTree
from tests import synthetic

ATTRIBUTES = 5
DRAWS = 200


def with_attributes(relation, label, noise, random, effect=None):
    """``signal`` agrees with the label three times in four, unless ``effect`` takes its place."""
    signal = np.where(np.isnan(label), np.nan, (label == 1) ^ (random.random(len(label)) > 0.75))
    columns = {"signal": signal if effect is None else effect} | {f"noise_{at}": own for at, own in enumerate(noise.T)}
    features = {name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()}
    return synthetic.dataset(relation, label, features, 2)


def studios(random, count=30, films=600, as_nodes=False, studio_effect=False, labelled=1.0):
    """Films of studios that differ in size. Nine in ten have their studio's class, and the attributes are its own.

    :param as_nodes: the studios are unlabelled nodes that hold the attributes. Else each film has a copy.
    """
    studio, kind = random.choice(count, films, p=random.dirichlet(np.full(count, 3.0))), random.random(count) < 0.5
    label = synthetic.hide(kind[studio] ^ (random.random(films) > 0.9), labelled, random)
    held = np.column_stack([kind + random.normal(0, 0.25, count), random.standard_normal((count, ATTRIBUTES))])
    relation, values = SharedEntities.of(films, np.arange(films), studio), held[studio]
    if as_nodes:
        relation = EdgeList.from_pairs(films + count, np.arange(films), films + studio)
        label, values = np.append(label, np.full(count, np.nan)), np.vstack([np.full(values.shape, np.nan), held])
    return with_attributes(relation, label, values[:, 1:], random, values[:, 0] if studio_effect else None)


def groups(random):
    return kinscore.latent_groups(noise_features=ATTRIBUTES, noise_purity=0.95, seed=int(random.integers(2**31)))


def smooth(random, shape):
    """The label and the attributes are independent autoregressions, with ρ = 0.95."""
    relation = synthetic.graph(shape, 600, random)
    values = synthetic.autoregress(relation, 0.95, random.standard_normal((600, 1 + ATTRIBUTES)))
    return with_attributes(relation, (values[:, 0] > np.median(values[:, 0])).astype(float), values[:, 1:], random)


def disparity(random, size=600):
    """Rows of one class have more neighbours, which are unlabelled and hold the attributes."""
    label = random.random(size) < 0.5
    owner = np.repeat(np.arange(size), random.poisson(np.where(label, 8, 4)))
    relation = EdgeList.from_pairs(size + len(owner), owner, size + np.arange(len(owner)))
    noise = np.vstack([np.full((size, ATTRIBUTES), np.nan), random.random((len(owner), ATTRIBUTES)) < 0.8])
    return with_attributes(relation, np.append(label, np.full(len(owner), np.nan)), noise, random)


def only_noise(data):
    columns = {name: column for name, column in data.features.columns.items() if name != "signal"}
    return replace(data, features=replace(data.features, columns=columns))


CASES = {
    "30 studios, copied to the films": studios,
    "30 studios, nothing real": lambda random: only_noise(studios(random)),
    "30 studios, a fifth labelled": partial(studios, labelled=0.2),
    "6 studios": partial(studios, count=6),
    "30 studios as nodes": partial(studios, as_nodes=True),
    "30 studios as nodes, nothing real": lambda random: only_noise(studios(random, as_nodes=True)),
    "30 studios as nodes, the real attribute theirs": partial(studios, as_nodes=True, studio_effect=True),
    "latent groups": groups,
    "latent groups, nothing real": lambda random: only_noise(groups(random)),
    "nearest neighbours": partial(smooth, shape="nearest"),
    "communities with hubs": partial(smooth, shape="communities"),
    "degree disparity": disparity,
}


def rates(case, draws, **options):
    """Return the per cent of trees that ask about a random attribute anywhere, and about the real one."""
    random, found = np.random.default_rng(crc32(case.encode())), []
    for draw in range(draws):
        tree = ProbabilityTree(**options).fit(CASES[case](random), draw).tree
        found.append([any(word in column.feature for column in tree.columns) for word in ("noise", "signal")])
    return 100 * np.mean(found, axis=0)


def run(sizes):
    for case, labels in product(CASES, (True, False)):
        if not labels and ("as nodes" in case or case == "degree disparity"):
            continue  # No row has a labelled neighbour, so the trees would be the same.
        false, real = rates(case, DRAWS, neighbour_labels=labels)
        uncorrected = rates(case, DRAWS // 4, neighbour_labels=labels, correction=False)[0]
        name = f"{case}{', no labels read' * (not labels)} (uncorrected: {uncorrected:g}; real one: {real:g})"
        yield Figure(name, false, at_most=7)
