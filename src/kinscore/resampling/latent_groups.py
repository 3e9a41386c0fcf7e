"""The latent group model (Neville and Jensen, 2005): linked data whose dependence is known."""

import numpy as np
import pyarrow as pa

from kinscore.data import Classification, Dataset, Features
from kinscore.errors import JobError
from kinscore.graph import EdgeList
from kinscore.resampling.arguments import check_whole, is_between
from kinscore.seeds import generator

MAX_NODES = 100_000_000
MAX_LINKS = 250_000_000


def latent_groups(
    nodes: int = 300,
    group_size: int = 15,
    *,
    within: float = 0.4,
    between: float = 0.5,
    purity: float = 0.9,
    signal: float = 0.75,
    noise_features: int = 3,
    noise_purity: float = 0.5,
    labelled: float = 1.0,
    seed: int = 0,
) -> Dataset:
    """Draw nodes in hidden groups, each of a type that is a fair coin, with a boolean target ``label``.

    With r = (2 · purity − 1)² and groups of G, the mean label has variance (1 + (G − 1) r) / 4n. The result's ``kept``
    table has each node's ``group``, ``group_type`` and ``true_label``, none of which a model sees.

    :param group_size: of every group but the last, which takes the remainder. Ids say nothing of groups.
    :param within: the chance of a link between two members of a group.
    :param between: a node's mean number of links to other groups.
    :param purity: the chance that a node's label is its group's type.
    :param signal: the chance that the feature ``signal`` equals the label.
    :param noise_features: the number of features ``noise_1``, ``noise_2``, … that are unrelated to the label.
    :param noise_purity: the chance that such a feature equals a coin of its group. Above 0.5 it is autocorrelated.
    :param labelled: the chance that a node's label is known. The other nodes are the rows to score.
    """
    nodes, group_size = check_whole("nodes", nodes, 1), check_whole("group_size", group_size, 1)
    noise_features, seed = check_whole("noise_features", noise_features, 0), check_whole("seed", seed, 0)
    _check_chances(within=within, purity=purity, signal=signal, noise_purity=noise_purity, labelled=labelled)
    _check_sizes(nodes, group_size, within, between)
    random = generator(seed, "latent groups")
    members = random.permutation(nodes)
    group = np.argsort(members) // group_size

    def agreeing(values: np.ndarray, chance: float) -> np.ndarray:
        return values ^ (random.random(nodes) >= chance)

    def coins() -> np.ndarray:
        return (random.random(-(-nodes // group_size)) < 0.5)[group]

    group_type = coins()
    label = agreeing(group_type, purity)
    target = np.where(random.random(nodes) < labelled, label, np.nan)
    columns = {"signal": agreeing(label, signal)}
    columns |= {f"noise_{at + 1}": agreeing(coins(), noise_purity) for at in range(noise_features)}
    src, dst = _links(nodes, group_size, within, between, generator(seed, "latent links"))
    return Dataset(
        keys=pa.table({"id": np.arange(nodes)}),
        relations={"edges": EdgeList.from_pairs(nodes, members[src], members[dst])},
        features=Features(nodes, {name: pa.array(values.astype(float)) for name, values in columns.items()}),
        task=Classification("label", pa.array([False, True])),
        target=target,
        weight=np.ones(nodes),
        scored=np.isnan(target),
        origin=np.arange(nodes),
        kept=pa.table({"group": group, "group_type": group_type, "true_label": label}),
    )


def _check_chances(**chances: float) -> None:
    for name, value in chances.items():
        if not is_between(value, 0, 1):
            raise JobError(f"{name}: expected a probability, from 0 to 1, not {value!r}.")


def _check_sizes(nodes: int, group_size: int, within: float, between: float) -> None:
    if group_size > nodes:
        raise JobError(f"group_size: a group cannot hold {group_size:,} of {nodes:,} nodes. Lower it.")
    if not is_between(between, 0, nodes - group_size):
        raise JobError(
            f"between: expected a number from 0 to {nodes - group_size:,}, the nodes outside a group, not {between!r}."
        )
    links = nodes * (within * (group_size - 1) + between) / 2
    if nodes > MAX_NODES or links > MAX_LINKS:
        raise JobError(
            f"nodes: {nodes:,} would have about {links:,.0f} links, and the limits are {MAX_NODES:,} nodes and "
            f"{MAX_LINKS:,} links. Lower nodes, within or between."
        )


def _links(
    nodes: int, group_size: int, within: float, between: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Link pairs independently, among nodes that are numbered group by group."""
    node = np.arange(nodes)
    group_end = np.minimum((node // group_size + 1) * group_size, nodes)
    outside = between * nodes / 2 / max(1, int((nodes - group_end).sum()))
    inner = _chosen_pairs(node + 1, group_end, within, random)
    outer = _chosen_pairs(group_end, np.full(nodes, nodes), outside, random)
    return np.append(inner[0], outer[0]), np.append(inner[1], outer[1])


def _chosen_pairs(
    first: np.ndarray, end: np.ndarray, chance: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose each (i, j) with first[i] ≤ j < end[i] by a coin, drawing only the gaps between the chosen ones."""
    ends = np.cumsum(end - first)
    total, parts = int(ends[-1]), [np.array([-1.0])]
    while chance > 0 and parts[-1][-1] < total:
        gaps = random.geometric(min(chance, 1), int(total * chance / 4) + 16)
        parts.append(parts[-1][-1] + np.cumsum(gaps, dtype=float))
    chosen = np.concatenate(parts)[1:]
    chosen = chosen[chosen < total].astype(np.int64)
    src = np.searchsorted(ends, chosen, "right")
    return src, end[src] - (ends[src] - chosen)
