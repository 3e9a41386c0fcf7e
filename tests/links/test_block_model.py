from dataclasses import replace
from itertools import combinations, permutations, product
from math import factorial, prod

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from scipy import integrate, stats
from scipy.special import expit

from kinscore.cli import main
from kinscore.errors import DataError
from kinscore.job import ModelSpec
from kinscore.models.links.blocks import BlockModel, model
from kinscore.models.links.blocks.report_rates import estimate_errors
from kinscore.models.links.blocks.reports import ReportErrors
from kinscore.models.links.blocks.sweeps import Sweeper
from kinscore.models.links.blocks.tally import block_pairs, link_rates
from kinscore.validation.links import LinkTrainer, Pairs, score_links
from kinscore.validation.settings import Settings
from tests.links.graphs import link_data, public
from tests.links.planted_blocks import CYCLE, SHAPES, agreement, large_planted, planted, political_blogs, reported
from tests.support.warehouse import query
from tests.test_guides import blocks as examples

either_direction = pytest.mark.parametrize("directed", [False, True], ids=["undirected", "directed"])
either_model = pytest.mark.parametrize("corrected", [False, True], ids=["plain", "corrected"])
TINY_BLOCKS = np.array([0, 0, 1, 1, 1], np.uint8)


def tiny(directed):
    return link_data(5, [0, 2, 3, 4, 0], [1, 1, 2, 3, 2], directed)


def all_pairs(data):
    return np.array(list((permutations if data.directed else combinations)(range(len(data)), 2))).T


def cells(blocks, src, dst, directed):
    ends = np.array([blocks[src], blocks[dst]], int)
    return np.array([2, 1]) @ (ends if directed else np.sort(ends, axis=0))


@either_direction
def test_the_plain_likelihood_is_the_integral_over_the_chances(directed):
    data, expected = tiny(directed), 1.0
    pairs = all_pairs(data)
    is_linked, cell = data.find(*pairs) >= 0, cells(TINY_BLOCKS, *pairs, directed)
    for own in (is_linked[cell == each] for each in set(cell)):
        area = integrate.quad(lambda p, y: np.where(y, p, 1 - p).prod(), 0, 1, (own,), weight="alg", wvar=(-0.5, -0.5))
        expected *= area[0] / np.pi
    assert Sweeper(data, False).tally(TINY_BLOCKS).log_likelihood() == pytest.approx(np.log(expected))


def matchings(ends):
    for at in range(1, len(ends)):
        for rest in matchings(ends[1:at] + ends[at + 1 :]) if len(ends) > 2 else [[]]:
            yield [(ends[0], ends[at]), *rest]


@either_direction
def test_the_corrected_likelihood_is_a_share_of_the_matchings_of_ends(directed):
    data = tiny(directed)
    graph, own = Sweeper(data, True), sorted(cells(TINY_BLOCKS, data.src, data.dst, directed))
    every = [np.array(each).T for each in matchings([*data.src, *data.dst])]
    every = [np.array([data.src, dst]) for dst in permutations(data.dst)] if directed else every
    alike = [each for each in every if sorted(cells(TINY_BLOCKS, *each, directed)) == own]
    share = np.mean([set(data.find(*each)) == set(range(data.links)) for each in alike])
    constant = prod(factorial(int(degree)) for degree in graph.degrees.ravel())
    assert np.exp(graph.tally(TINY_BLOCKS).log_likelihood()) * constant == pytest.approx(share)


@either_model
@either_direction
def test_the_best_merge_is_that_of_counting_again(corrected, directed):
    data, blocks, _ = planted(np.eye(5) + 0.2, 60, np.random.default_rng(0), directed)
    graph, gains = Sweeper(data, corrected), {}
    for kept, lost in combinations(range(5), 2):
        merged = np.unique(np.where(blocks == lost, kept, blocks), return_inverse=True)[1]
        gains[kept, lost] = graph.tally(merged).evidence() - graph.tally(blocks).evidence()
    best = max(gains, key=gains.get)
    assert graph.tally(blocks).best_merge() == pytest.approx((*best, gains[best]))


@either_model
@either_direction
def test_sweeps_draw_from_the_posterior_over_all_partitions(corrected, directed):
    graph, random = Sweeper(data := tiny(directed), corrected), np.random.default_rng(0)
    (src, dst), tally = all_pairs(data), graph.tally(TINY_BLOCKS)
    rates, linked = link_rates(tally.links, block_pairs(TINY_BLOCKS, 2, graph.activity)), data.find(src, dst) >= 0
    every = np.array(list(product((0, 1), repeat=5)))[1:-1]
    means = rates[every[:, src], every[:, dst]] * graph.activity[0, src] * graph.activity[-1, dst]
    weights = (stats.poisson if corrected else stats.bernoulli).pmf(linked, means).prod(1) * tally.sizes[every].prod(1)
    state, record, parameters = TINY_BLOCKS, np.zeros((5, 2), np.float32), graph.parameters(TINY_BLOCKS)
    for _ in range(2500):
        state = graph.sweep(state, parameters, random, record)
    assert record[:, 1] / 2500 == pytest.approx(weights @ every / weights.sum(), abs=0.04)


@either_model
@pytest.mark.parametrize(("name", "directed"), [*product(SHAPES, [False]), ("random", True), ("cycle", True)])
def test_planted_blocks_and_their_number_are_found(name, directed, corrected):
    shape = SHAPES.get(name, CYCLE)
    data, known, _ = planted(shape, 300, np.random.default_rng(0), directed, hubs=corrected)
    layout = BlockModel(degree_corrected=corrected).fit(data).layout()
    assert len(layout.block_matrix) == len(shape)
    assert agreement(layout.blocks, known) > 0.96
    assert (np.diff(np.bincount(layout.blocks)) <= 0).all()
    members = data.graph.to_scipy()[layout.blocks == 0][:, layout.blocks == len(shape) - 1]
    assert layout.block_matrix[0, -1] == pytest.approx(members.mean(), rel=0.01)


def test_the_number_of_blocks_stops_at_the_cap_and_says_so(monkeypatch):
    monkeypatch.setattr(model, "MOST_CHOSEN", 3)
    fit = BlockModel().fit(planted(np.eye(6) + 0.01, 200, np.random.default_rng(0))[0])
    assert fit.statistics()["blocks"] == 3
    assert "cap of 3" in fit.remarks()[0]


def test_two_corrected_blocks_are_the_leanings_of_political_blogs(shared):
    data, leaning = political_blogs(shared / "data", directed=False)
    layout = BlockModel(blocks=2).fit(data).layout()
    assert agreement(layout.blocks, leaning) >= 0.94
    is_sure = layout.effects["block_confidence"] > 0.99
    assert (
        agreement(layout.blocks[~is_sure], leaning[~is_sure])
        < 0.85
        < 0.96
        < agreement(layout.blocks[is_sure], leaning[is_sure])
    )


def test_three_blocks_are_sampsons_factions(shared):
    data, nodes = public(shared / "data" / "sampson", directed=True)
    factions = np.unique(nodes["group"].to_numpy(), return_inverse=True)[1]
    for each in (BlockModel(blocks=3), BlockModel(degree_corrected=False)):
        assert agreement(each.fit(data).layout().blocks, factions) == pytest.approx(1)


def test_blocks_that_are_demanded_are_found_below_the_evidence_and_remarked_on():
    data, known = large_planted([[3, 1], [1, 3]], 2000, np.random.default_rng(0), degree=8)
    fit = BlockModel(blocks=2).fit(data)
    assert fit.statistics()["evidence_gain"] < 0
    assert min(agreement(each.layout().blocks, known) for each in (fit, fit.rule.on(data, 1))) > 0.8
    assert "no evidence of as many as 2" in fit.remarks()[0]


@pytest.fixture(scope="module", params=[False, True], ids=["undirected", "directed"])
def hubs(request):
    """A graph with hubs and five isolates, its fit, and the true chances."""
    shape = CYCLE if request.param else SHAPES["mixed"]
    data, _, chances = planted(shape, 150, np.random.default_rng(0), request.param, hubs=True, degree=24)
    data = link_data(155, data.src, data.dst, data.directed)
    return data, BlockModel().fit(data), chances


def test_probabilities_follow_the_true_ones_and_an_isolates_blend_the_blocks(hubs):
    data, fit, chances = hubs
    src, dst = all_pairs(data)
    found, is_old = expit(fit.log_odds(data, src, dst)), np.maximum(src, dst) < 150
    assert np.corrcoef(found[is_old], chances[src[is_old], dst[is_old]])[0, 1] > 0.9
    assert found.mean() == pytest.approx(data.density, rel=0.03)
    assert 0 < found[~is_old].min() < found[~is_old].max() < found.max() / 4
    assert fit.layout().effects["block_confidence"][150:] == pytest.approx(np.mean(fit.blocks == 0), abs=0.02)


def test_suggestions_are_the_likeliest_new_links(hubs):
    data, fit, _ = hubs
    rows = np.flatnonzero(fit.layout().effects["block_confidence"] > 0.9999)[:40]
    for node, targets in zip(rows, fit.suggestions(data, rows, 5), strict=True):
        own, others = np.full(len(data), node), np.arange(len(data))
        scores = np.where((data.find(own, others) < 0) & (others != node), fit.log_odds(data, own, others), -np.inf)
        assert scores[targets] == pytest.approx(np.sort(scores)[:-6:-1], abs=0.01)


def test_simulated_pairs_are_linked_with_their_probabilities(hubs):
    data, fit, _ = hubs
    pairs = all_pairs(data)
    expected = expit(fit.log_odds(data, *pairs))
    drawn = np.mean([each.find(*pairs) >= 0 for each in fit.simulate(data, 30, 0)], axis=0)
    for part in np.array_split(np.argsort(expected), 8):
        assert drawn[part].mean() == pytest.approx(expected[part].mean(), rel=0.02, abs=0.002)


@either_model
@either_direction
@pytest.mark.parametrize(
    ("size", "links"),
    [
        (2, []),
        (2, [(0, 1)]),
        (9, []),
        (9, [(0, 1)]),
        (9, list(permutations(range(9), 2))),
        (30, [(0, 1), (0, 2), (0, 3)]),
    ],
    ids=["two apart", "two linked", "empty", "one link", "complete", "small star"],
)
def test_graphs_with_nothing_to_find_have_one_block(size, links, directed, corrected):
    data = link_data(size, *np.reshape(links, (-1, 2)).T, directed)
    fit = BlockModel(degree_corrected=corrected).fit(data)
    assert fit.statistics()["blocks"] == 1
    for each in (fit, replace(fit.rule, blocks=3, is_demanded=True).on(data)):
        assert np.isfinite(each.log_odds(data, *all_pairs(data))).all()
        assert each.suggestions(data, np.arange(size), 12).shape == (size, 12)
        assert len(each.simulate(data, 1, 0)[0]) == size


@pytest.fixture(scope="module")
def faulty():
    """A true graph, its blocks, and three rounds that miss 30% of its links and report 3% of the other pairs."""
    random = np.random.default_rng(0)
    truth, blocks, _ = planted(SHAPES["assortative"], 300, random)
    return truth, blocks, reported(truth, 3, 0.3, 0.03, random)


@pytest.mark.parametrize("given", [{}, {"missed_rate": 0.3}, {"false_rate": 0.03}], ids=str)
def test_planted_rates_of_errors_are_recovered(faulty, given):
    truth, blocks, data = faulty
    fit, rates = BlockModel(**given).fit(data), {"missed_rate": 0.3, "false_rate": 0.03}
    assert [term.name for term in fit.terms()] == [name for name in rates if name not in given]
    for term in fit.terms():
        assert abs(term.estimate - rates[term.name]) < 3 * term.classical_std_error < 0.2 * rates[term.name]
    assert agreement(fit.layout().blocks, blocks) > 0.98
    assert fit.statistics()["false_links"] == pytest.approx((truth.find(data.src, data.dst) < 0).sum(), rel=0.05)
    assert fit.statistics()["missed_links"] == pytest.approx((data.find(truth.src, truth.dst) < 0).sum(), rel=0.3)


def test_two_rounds_are_a_capture_and_a_recapture(faulty):
    data = reported(faulty[0], 2, 0.4, 0, np.random.default_rng(0))
    errors, (term,), (remark,) = estimate_errors(data, None, None)
    once, twice = np.bincount(data.reports)[1:]
    assert errors.missed == pytest.approx(once / (once + 2 * twice), abs=0.001)
    share = twice / data.links
    slope = 2 / (1 + share) ** 2
    assert term.classical_std_error == pytest.approx(slope * np.sqrt(share * (1 - share) / data.links), rel=0.01)
    assert "false_rate" in remark


def test_rounds_that_share_no_link_estimate_nothing(faulty):
    errors, terms, (remark,) = estimate_errors(
        replace(faulty[0], reports=np.ones(faulty[0].links, int), rounds=4), None, None
    )
    assert not errors
    assert np.isnan([term.estimate for term in terms]).all()
    assert "no more than chance" in remark


def test_published_probabilities_are_those_of_a_true_link(faulty):
    truth, _, data = faulty
    trainer, pairs = LinkTrainer(data, "block_model", {}, Settings(folds=2)), all_pairs(data)
    found = score_links(trainer.scorer, data, Pairs(*pairs), trainer.fit)["probability"].to_numpy()
    is_true, reports = truth.find(*pairs) >= 0, data.reports_at(data.find(*pairs))
    for count in range(4):
        assert found[reports == count].mean() == pytest.approx(is_true[reports == count].mean(), rel=0.25)
    assert found[(reports == 1) & is_true].mean() > 2 * found[(reports == 1) & ~is_true].mean()


def test_given_rates_follow_bayes_rule_and_a_rate_of_zero_keeps_the_order():
    rule, chances = model.BlockRule(1, True, ReportErrors(0.2, 0.01)), np.array([0.05, 0.3])
    any_report = chances * 0.8 + (1 - chances) * 0.01
    log_odds = np.log(any_report / (1 - any_report))
    assert expit(rule.given_reports(log_odds, np.ones(2), 1)) == pytest.approx(chances * 0.8 / any_report, rel=1e-3)
    assert expit(rule.given_reports(log_odds, np.zeros(2), 1)) == pytest.approx(
        chances * 0.2 / (1 - any_report), rel=1e-3
    )
    for errors, reports in product([(0.2, 0.01), (0, 0.01), (0.2, 0)], (0, 1)):
        found = replace(rule, errors=ReportErrors(*errors)).given_reports(np.linspace(-30, 10), np.full(50, reports), 1)
        assert (np.diff(found) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"blocks": 6}, "6 blocks need as many nodes with a link"), ({"false_rate": 0.6}, "would give 6 false links")],
)
def test_options_that_the_graph_cannot_bear_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        BlockModel(**options).fit(tiny(False))


def test_rates_that_make_a_report_meaningless_are_refused():
    with pytest.raises(ValueError, match="must sum to less than 1"):
        ModelSpec(name="block_model", missed_rate=0.6, false_rate=0.4)


def test_the_guides_job_estimates_the_rates_and_names_false_links(tmp_path):
    random = np.random.default_rng(0)
    truth = planted(SHAPES["mixed"], 90, random)[0]
    waves = [reported(truth, 1, 0.2, 0.02, random) for _ in range(3)]
    rows = [pa.table({"src": each.src, "dst": each.dst, "wave": [at] * each.links}) for at, each in enumerate(waves)]
    pq.write_table(pa.concat_tables(rows), tmp_path / "contacts.parquet")
    (text,), (sql,) = examples("link_models.md#block_model", "yaml"), examples("link_models.md#block_model", "sql")
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(yaml.safe_load(text) | {"validation": {"folds": 2}}))
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    job = {"output": {"database": str(tmp_path / "out.duckdb")}}
    rates = {"missed_rate": 0.2, "false_rate": 0.02}
    for term, estimate, error in query(job, sql):
        assert abs(estimate - (rate := rates.pop(term))) < 3 * error < rate / 2
    assert not rates
    assert (truth.find(*np.array(query(job, "SELECT src, dst FROM doubtful")).T) < 0).mean() > 0.9
    assert query(job, "SELECT count(DISTINCT block) FROM doubtful_positions") == [(3,)]
