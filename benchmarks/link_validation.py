"""The coverage of the intervals of links' metrics, and how much of the true top ten the shortlists find."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import entr, expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.results import Figure
from kinscore.models.links import LINK_MODELS
from kinscore.models.links.sampling import weighted_non_links
from kinscore.validation import Settings
from kinscore.validation.links import LeastExpected, LinkTrainer, Pairs, assess_links, score_links
from kinscore.validation.links.shortlists import Shortlists
from tests.links.graphs import communities
from tests.links.known import Told, known_graph, trainer_of

GRAPHS, NODES = 200, 400
WATCHED = [
    *(("plain", metric, None) for metric in ("auc", "average_precision", "hits_at_10", "log_loss")),
    *(("adamic_adar", metric, None) for metric in ("auc", "average_precision")),
    *(("plain", metric, "adamic_adar") for metric in ("auc", "loss_reduction")),
]


def coverage(graphs=GRAPHS):
    """The model knows the true log-odds but for an error on each node. The truth is the mean over the graphs."""
    found, exact, entropy = defaultdict(list), defaultdict(list), []
    for seed in range(graphs):
        random = np.random.default_rng(seed)
        data, chance = known_graph(NODES, random)
        error, upper = random.normal(0, 0.7, NODES), np.triu_indices(NODES, 1)
        log_odds = logit(chance) + error[:, None] + error
        trainer = trainer_of(data, Told(log_odds, data.density), seed=seed)
        entropy.append(entr([data.density, 1 - data.density]).sum())
        for method in "community", "iid":
            metrics = assess_links(data, trainer.training, replace(trainer.settings, bootstrap=method)).metrics
            for row in metrics.to_pylist():
                found[row["model"], row["metric"], row["baseline"], method].append(row)
        for name, peer in ("auc", roc_auc_score), ("average_precision", average_precision_score):
            exact[name].append(peer(data.find(*upper) >= 0, log_odds[upper]))
    for key in WATCHED:
        name = f"{key[1]} of {key[0]}" + (f" over {key[2]}" if key[2] else "")
        # An interval takes its graph's density as given, and log loss goes with the entropy of that.
        scale = np.array(entropy) if key[1] == "log_loss" else np.ones(graphs)
        truth = scale * np.mean([row["value"] for row in found[*key, "iid"]] / scale)
        for method, words, least in ("community", "allowing for shared nodes", 0.9), ("iid", "naive", None):
            covered = np.mean(
                [row["lower"] <= own <= row["upper"] for row, own in zip(found[*key, method], truth, strict=True)]
            )
            yield Figure(f"95% interval of {name}, {words}: coverage", covered, at_least=least)
    for name, values in exact.items():
        ratio = np.mean([row["value"] for row in found["plain", name, None, "iid"]]) / np.mean(values)
        yield Figure(f"{name} from the sample, over that of all pairs", ratio, at_least=0.98, at_most=1.02)


def recall(data, fit, count=10, nodes=100):
    """Return the shares that the lists have of the true lists' pairs (or ones as likely) and of their probability."""
    strip = Shortlists(data, fit, count).of(np.arange(nodes, dtype=np.int32))
    listed, found = strip.arranged(fit.log_odds(data, *strip.pairs)), []
    for node in range(nodes):
        src, dst = np.full(len(data), node, np.int32), np.arange(len(data), dtype=np.int32)
        is_open = (data.find(src, dst) < 0) & (dst != node)
        best, own = (-np.sort(-each)[:count] for each in (fit.log_odds(data, src[is_open], dst[is_open]), listed[node]))
        found.append([np.mean(own >= best[-1] - 1e-5), expit(own).sum(), expit(best).sum()])
    pairs, reached, possible = np.mean(found, axis=0)
    return pairs, reached / possible


def of_model(name, data, planted=200):
    """Score a graph to which some links were added at random."""
    random = np.random.default_rng(0)
    noisy = data.with_links(*np.hstack([(data.src, data.dst), data.non_links(planted, random)]))
    trainer = LinkTrainer(noisy, name, {}, Settings())
    of_pairs, of_probability = recall(noisy, trainer.fit)
    yield Figure(f"{name}: share of the true top ten that is found", of_pairs)
    yield Figure(f"{name}: share of the true top ten's probability", of_probability, at_least=0.95)
    links = score_links(trainer.scorer, noisy, LeastExpected(noisy.links), trainer.fit)
    is_false = data.find(links["src"].to_numpy(), links["dst"].to_numpy()) < 0
    yield Figure(
        f"{name}: AUC of planted links among the least expected", roc_auc_score(is_false, -np.arange(len(links)))
    )
    *pairs, weight = weighted_non_links(noisy, 200_000, random)
    others = score_links(trainer.scorer, noisy, Pairs(*pairs), trainer.fit)["probability"].to_numpy()
    total = weight @ others + links["probability"].to_numpy().sum()
    yield Figure(f"{name}: all pairs' probabilities summed, over the links", total / noisy.links, 0.9, 1.1)


def run(sizes):
    yield from coverage()
    data = communities(5000)
    for name in [each for each in LINK_MODELS if each != "constant"]:
        yield from of_model(name, data)
