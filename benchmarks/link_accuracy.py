"""Hidden links of public graphs: 1 − AUC over that of the best simple score. Reads ../shared/data, if it is there."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
from scipy.special import expit
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score

from benchmarks.public_data import DATA, has_data
from benchmarks.results import Figure
from kinscore.models.links import LINK_MODELS
from kinscore.models.links.neighbours import simple_scores
from tests.links.graphs import public

TARGETED = ("cora", "polblogs", "facebook_pages", "bitcoin_otc")
OTHERS = ("citeseer", "pubmed", "wiki_chameleon", "actor", "us_county_2016")
MODELS = ("auto", "latent_space", "block_model")
SEEDS = (0, 1, 2)


def dated_bitcoin():
    data, nodes = public(DATA / "bitcoin_otc")
    edges, time = pq.read_table(DATA / "bitcoin_otc" / "edges.parquet"), np.full(data.links, np.iinfo(np.int64).max)
    ends = (np.searchsorted(nodes["id"].to_numpy(), edges[end].to_numpy()) for end in ("src", "dst"))
    np.minimum.at(time, data.find(*ends), edges["rated_at"].to_numpy().astype("datetime64[us]").astype(np.int64))
    return replace(data, time=time)


def split(data, seed):
    """Hide a tenth of the links, the latest if they are dated. Keep the pairs whose ends both still have a link."""
    random = np.random.default_rng([seed, 9])
    order = random.permutation(data.links) if data.time is None else np.argsort(-data.time, kind="stable")
    hidden, others = order[: data.links // 10], data.non_links(50_000, random)
    src, dst = np.append(data.src[hidden], others[0]), np.append(data.dst[hidden], others[1])
    seen = data.hide(hidden)
    is_kept = seen.has_links(src, dst)
    return seen, src[is_kept], dst[is_kept], (np.arange(len(src)) < len(hidden))[is_kept]


def measured(data, model, seed):
    """Return the ratio, and the mean probability of an unlinked pair over the graph's density."""
    seen, src, dst, is_link = split(data, seed)
    best = max(roc_auc_score(is_link, each) for each in simple_scores(seen, src, dst).values())
    fit = LINK_MODELS[model]().fit(seen, seed, final=False)
    mean = expit(fit.log_odds(seen, *seen.non_links(50_000, np.random.default_rng(seed)))).mean()
    return (1 - roc_auc_score(is_link, fit.log_odds(seen, src, dst))) / (1 - best), mean / seen.density


def run(sizes):
    if not has_data():
        return
    for model in MODELS:
        ratios = {}
        for name in TARGETED + OTHERS:
            seeds = SEEDS if name in TARGETED else SEEDS[:1]
            ratios[name], density = np.mean([measured(public(DATA / name)[0], model, seed) for seed in seeds], axis=0)
            yield Figure(f"{model}, {name}", ratios[name])
            yield Figure("mean probability of an unlinked pair over the density", density)
        limit = {"auto": 0.27, "latent_space": 1}.get(model)
        yield Figure(
            f"{model}: geometric mean of {', '.join(TARGETED)}",
            gmean([ratios[each] for each in TARGETED]),
            at_most=limit,
        )
        by_time = np.mean([measured(dated_bitcoin(), model, seed)[0] for seed in SEEDS])
        yield Figure(f"{model}, bitcoin_otc by time", by_time, at_most=0.85 if model == "auto" else None)
