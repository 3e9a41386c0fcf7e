"""The block model's options, what it keeps for another graph, and the steps of a fit."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.linalg.threads import own_threads
from kinscore.models.links.blocks.fitted import BlockFit
from kinscore.models.links.blocks.rates import fit_rates
from kinscore.models.links.blocks.report_rates import estimate_errors
from kinscore.models.links.blocks.reports import ReportErrors
from kinscore.models.links.blocks.search import Partition, Search
from kinscore.models.links.blocks.sweeps import Sweeper
from kinscore.models.links.blocks.tally import block_links, block_pairs
from kinscore.models.links.contract import LinkModel, LinkRule
from kinscore.seeds import generator
from kinscore.stored import stored

MOST_CHOSEN = 32
_KEPT_DRAWS = 4


@dataclass(frozen=True)
class BlockModel(LinkModel):
    """A rate that is left out is estimated where links are reported in several rounds, and is zero otherwise."""

    blocks: int | None = None
    degree_corrected: bool = True
    missed_rate: float | None = None
    false_rate: float | None = None

    def check(self, data: LinkData) -> None:
        ReportErrors(self.missed_rate or 0.0, self.false_rate or 0.0).check(data)
        linked = max(1, int(np.sum(~data.isolated)))
        if self.blocks and self.blocks > linked:
            raise DataError(
                f"model.blocks: {self.blocks} blocks need as many nodes with a link, and the graph has "
                f"{linked if data.links else 'none'}. Ask for fewer, or leave blocks out to have the number chosen."
            )

    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> BlockFit:
        if final:
            self.check(data)
        errors, terms, remarks = estimate_errors(data, self.missed_rate, self.false_rate)
        fit = _fit(data, BlockRule(self.blocks or 0, self.degree_corrected, errors, self.blocks is not None), seed)
        return replace(fit, estimated=tuple(terms), notes=(*remarks, *fit.notes))


@stored("block_rule")
@dataclass(frozen=True)
class BlockRule(LinkRule):
    """A block is nothing but its members, so the blocks and the rates among them are found anew on each graph.

    :param blocks: zero while the number has yet to be chosen.
    :param is_demanded: whether the job gave that number.
    """

    blocks: int
    degree_corrected: bool
    errors: ReportErrors
    is_demanded: bool = False

    def on(self, data: LinkData, seed: int = 0) -> BlockFit:
        return replace(_fit(data, self, seed), rule=self)

    def given_reports(self, log_odds: np.ndarray, reports: np.ndarray, rounds: int) -> np.ndarray:
        """Return the log-odds of a true link. Reports that a rate of zero would make conclusive are not counted."""
        if not self.errors:
            return log_odds
        ratio = self.errors.log_ratio(reports, rounds)
        return self.errors.true_log_odds(log_odds, rounds) + np.where(np.isfinite(ratio), ratio, 0)


def _fit(data: LinkData, rule: BlockRule, seed: int) -> BlockFit:
    errors = rule.errors
    graph = Sweeper(errors.clearest(data), rule.degree_corrected)
    with own_threads():
        found, notes = _partition(graph, rule, seed)
        blocks, memberships, draws = _memberships(graph, found.blocks, seed)
        rates, truth = fit_rates(data, memberships, draws, rule.degree_corrected, errors)
    count, tally = len(found.tally), replace(found.tally, is_charged=True)
    gain = tally.evidence() - tally.regrouped(np.zeros(count, int)).evidence()
    figures = {"blocks": float(count), "evidence_gain": gain}
    if errors:
        missed = truth.sum() * (1 / errors.chances(data.rounds)[0] - 1)
        figures |= {"missed_links": float(missed), "false_links": float(data.links - truth.sum())}
    shares = block_links(data, blocks, count) / np.maximum(block_pairs(blocks, count, np.ones((1, len(data)))), 1)
    return BlockFit(replace(rule, blocks=count), rates, errors, blocks, shares, figures, notes=notes)


def _partition(graph: Sweeper, rule: BlockRule, seed: int) -> tuple[Partition, tuple[str, ...]]:
    """Return the blocks, and remarks on their number."""
    count = min(rule.blocks, int(graph.members.sum()))
    found = Search(graph, count or 1, count or MOST_CHOSEN).best(seed)
    if rule.is_demanded and not found.is_supported:
        # By the evidence, each spare block would hold a single node.
        remark = f"The links give no evidence of as many as {count} blocks, so some may part nodes by chance."
        return Search(graph, count, count, is_charged=False).best(seed), (remark,)
    if not count and len(found.tally) == 1:
        return found, ("The links give no evidence of more than one block. Set blocks to see the likeliest ones.",)
    if not count and len(found.tally) == MOST_CHOSEN:
        return found, (f"The number of blocks reached its cap of {MOST_CHOSEN}, so a block may hold several groups.",)
    return found, ()


def _memberships(graph: Sweeper, found: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Gibbs-sample the blocks at the rates of the partition that was found, and number them by size.

    Return each node's likeliest block, its probability of each, and a few of the draws.
    """
    parameters, random, count = graph.parameters(found), generator(seed, "block memberships"), int(found.max()) + 1
    # A small graph can afford more draws.
    spacing = int(np.clip(100_000 // (len(found) + graph.data.links), 3, 16)) if count > 1 else 1
    memberships, draws, state = np.zeros((len(found), count), np.float32), [], graph.sweep(found, parameters, random)
    for _ in range(_KEPT_DRAWS):
        for _ in range(spacing):
            state = graph.sweep(state, parameters, random, memberships)
        draws.append(state)
    memberships /= memberships.sum(axis=1, keepdims=True)
    blocks = memberships.argmax(axis=1)
    if not np.bincount(blocks, minlength=count).all():
        blocks = found
    order = np.argsort(-np.bincount(blocks), kind="stable")
    number = np.argsort(order).astype(np.int32)
    return number[blocks], memberships.take(order, axis=1), [number[each] for each in draws]
