"""What loading, diagnosing, fitting and scoring do in a job that predicts links."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import LinkData
from kinscore.diagnostics import diagnose_links
from kinscore.loading.links import LoadedLinks, load_links
from kinscore.model_store.store import Model
from kinscore.models.links import Layout
from kinscore.models.links.positions import positions_schema, positions_table
from kinscore.monitoring.drift import score_sample
from kinscore.report.link_aggregates import of_graph, of_layout
from kinscore.seeds import generator
from kinscore.stages.gate import check_gate
from kinscore.stages.promoted import promoted_model
from kinscore.stages.run import LINKS, Run, Summary
from kinscore.stages.units import offers
from kinscore.units import Units
from kinscore.validation.links import (
    LeastExpected,
    LinkScorer,
    LinkTrainer,
    Pairs,
    Top,
    check_link_settings,
    score_links,
)

_HEADLINE_STATISTICS = ("density", "mean_degree", "isolated_nodes", "transitivity", "reciprocity")
# A run that only trains scores this many nodes or candidates, for later runs to compare their scores with.
_SAMPLED = 10_000


def graph_of(run: Run) -> LinkData:
    loaded: LoadedLinks = run.get("dataset")
    return loaded.data


def checked(run: Run) -> tuple[LoadedLinks, pa.Schema, dict[str, pa.Schema]]:
    """Return the data, with the schemas of its scores and its side tables."""
    loaded = load_links(run.job, run.as_of, run.connections)
    if run.mode == "score":
        able_to_score(promoted_model(run), loaded)
    else:
        check_link_settings(loaded.data, run.settings)
        _trainer(run, loaded.data)
        check_gate(run.job, LINKS, loaded.data, run.settings)
    side = {"positions": positions_schema(loaded.data)} if run.job.output.positions else {}
    return loaded, _score_schema(loaded), side


def able_to_score(model: Model, loaded: LoadedLinks) -> LinkScorer:
    # A model is used only where it has the job's meaning, of which the task is part.
    assert isinstance(model, LinkScorer)
    model.check(loaded.data, ranks_existing=isinstance(loaded.request, LeastExpected))
    return model


def diagnose(run: Run) -> Summary:
    run.put("diagnostics", table := diagnose_links(graph_of(run), run.job.seed))
    run.put("aggregates/links", {"notes": run.get("dataset").notes, "targets": {LINKS: of_graph(graph_of(run))}})
    rows = {row["statistic"]: row for row in table.select(["statistic", "value", "expected", "note"]).to_pylist()}
    graph = {name: rows[name]["value"] for name in _HEADLINE_STATISTICS if name in rows}
    return {"graph": graph, "verdict": rows["verdict"]["note"] if "verdict" in rows else None}


@offers("fit")
def _fit_units(run: Run) -> Units[Any]:
    return _trainer(run, graph_of(run)).units if run.job.is_links else {}


def fit(run: Run) -> Summary:
    training = _trainer(run, graph_of(run)).training
    run.put("training", {LINKS: training})
    run.put("model", training.scorer)
    return {"remarks": training.fit.remarks()}


def score(run: Run) -> tuple[pa.Table, dict[str, pa.Array]]:
    """Return the scores, and the sample of them that drift is measured on."""
    loaded: LoadedLinks = run.get("dataset")
    if run.mode == "score":
        scorer = able_to_score(promoted_model(run), loaded)
        fitted = scorer.rule.on(loaded.data, run.job.seed)
    else:
        scorer, fitted = run.get("training")[LINKS].scorer, run.get("training")[LINKS].fit
    _keep_layout(run, loaded.data, fitted.layout())
    table = score_links(scorer, loaded.data, loaded.request, fitted, run.job.seed)
    table = pa.table(
        [*table.columns, *(loaded.kept.columns if loaded.kept is not None else ())], schema=_score_schema(loaded)
    )
    least = run.job.output.min_probability
    return table.filter(pc.greater_equal(table["probability"], least)) if least else table, {LINKS: _sample(table)}


def _keep_layout(run: Run, data: LinkData, layout: Layout) -> None:
    if run.job.output.positions:
        run.put("positions", positions_table(data, layout))
        run.put("geometry", {"is_by_distance": layout.is_by_distance})
    if run.mode == "score":
        run.put("aggregates/predictions", {LINKS: of_layout(data, layout, run.job.seed)})


def sample_scores(run: Run) -> pa.Array:
    """Return a sample of what the score stage would give, in a run that has none."""
    data, request, training = graph_of(run), run.get("dataset").request, run.get("training")[LINKS]
    random = generator(run.job.seed, "sampled scores")
    if isinstance(request, Top) and request.rows is not None and len(request.rows) > _SAMPLED:
        request = replace(request, rows=np.sort(random.choice(request.rows, _SAMPLED, replace=False)))
    if isinstance(request, Pairs) and len(request.src) > _SAMPLED:
        chosen = random.choice(len(request.src), _SAMPLED, replace=False)
        request = Pairs(request.src[chosen], request.dst[chosen])
    return _sample(score_links(training.scorer, data, request, training.fit, run.job.seed))


def _sample(scores: pa.Table) -> pa.Array:
    # Unsorted, every tenth row would have the same rank.
    return score_sample(np.sort(scores["probability"].to_numpy()))


def _trainer(run: Run, data: LinkData) -> LinkTrainer:
    return LinkTrainer(data, run.job.model.name, run.job.model.options, run.settings)


def _score_schema(loaded: LoadedLinks) -> pa.Schema:
    id_type = loaded.data.keys.field(0).type
    own = {"src": id_type, "dst": id_type, "probability": pa.float64(), "rank": pa.int64(), "is_linked": pa.bool_()}
    own |= {} if loaded.data.value is None else {"value": pa.float64()}
    return pa.schema([*own.items(), *(() if loaded.kept is None else loaded.kept.schema)])
