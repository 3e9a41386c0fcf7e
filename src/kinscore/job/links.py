"""Which keys are for a job that predicts links, and which are for the others."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, get_args

from pydantic import BaseModel

from kinscore.ergm_terms import ARGUMENTS, parse_terms
from kinscore.errors import JobError
from kinscore.job.data import Source
from kinscore.job.gate import LinkBaseline
from kinscore.job.models import MODELS
from kinscore.job.relations import Edges, Nearby, Previous, Same
from kinscore.job.targets import Scored
from kinscore.job.validation import Folds

if TYPE_CHECKING:
    from kinscore.job.job import Job
    from kinscore.job.spec import DataSpec

_ONLY_LINKS = "is for a job with task: links. Remove it"
_DERIVED = "Put that relation under relations, where it is a covariate"
# The keys that links have no use for, each with its remedy.
_DATA_KEYS = {
    "target": "The edges are what it predicts. Remove it",
    **dict.fromkeys(("hierarchy", "horizon", "ahead", "labels", "prior", "positive", "transform"), "Remove it"),
    "partition_by": "Write a job for each segment, and filter its edges in their source query",
    "train": "Filter the edges in their source query",
    "nodes.time": "Give a row for each node, and date the links with edges.time",
    "nodes.known_at": "Date the links with edges.time",
    "edges.weight": "A link is there or not. For a number that it carries, of either sign, write value",
    "edges.half_life": "A link is there or not. To leave out old ones, use window",
    **{f"edges.{key}": _DERIVED for key in ("hops", "equivalent")},
    "edges.strength": "Remove it",
}
_JOB_KEYS = {
    **dict.fromkeys(("select", "validation.current", "diagnostics", "model.bagging", "gate.trusted"), "Remove it"),
    **{f"output.{key}": "Remove it" for key in ("interval", "threshold", "local", "classes", "reasons")},
}


def with_term_columns(job: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add to a job's features, as written, the columns of the nodes that an ergm's terms name."""
    model, features, tables = job.get("model"), job.get("features") or (), job.get("tables") or ()
    terms = model.get("terms") if isinstance(model, Mapping) else getattr(model, "terms", None)
    if not (isinstance(terms, list | tuple) and isinstance(features, list | tuple) and job.get("nodes")):
        return job
    try:
        named = [term.argument for term in parse_terms(terms) if ARGUMENTS[term.name] == "column"]
    except JobError:
        # The model's own check reports it, under its key.
        return job
    listed = {
        str(next(iter(each), "") if isinstance(each, Mapping) else getattr(each, "name", each)) for each in features
    }
    aggregates = tuple(f"{name}." for name in tables) if isinstance(tables, Mapping) else ()
    missing = [name for name in dict.fromkeys(named) if name not in listed and not name.startswith(aggregates)]
    return {**job, "features": [*features, *missing]}


def check_data_keys(spec: "DataSpec") -> None:
    for key, relation in spec.all_relations().values():
        for option in ("value", "round") if isinstance(relation, Edges) else ():
            if getattr(relation, option) and not (spec.is_links and key == "edges"):
                raise ValueError(
                    f"{key}.{option}: is for the edges of a job with task: links. Use weight, or remove it"
                )
    if spec.is_links:
        _refuse(spec, _DATA_KEYS)
        _check_edges(spec)
        _check_covariates(spec)
    elif isinstance(spec.score, Scored) and (spec.score.top or spec.score.least_expected):
        raise ValueError(f"score.{'top' if spec.score.top else 'least_expected'}: {_ONLY_LINKS}")
    elif any(each.task == "links" for each in spec.by_target()):
        raise ValueError("target: links is the task of a whole job, which has no target. Write a job for them")


def check_job_keys(job: "Job") -> None:
    requirements = dict(enumerate(job.gate.require if job.gate else ()))
    if not job.is_links:
        own = [key for key in ("candidates", "output.positions") if _is_set(job, key)]
        own += [f"gate.require[{at}].over" for at, each in requirements.items() if each.over in get_args(LinkBaseline)]
        if own:
            raise ValueError(f"{own[0]}: {_ONLY_LINKS}")
        return
    _refuse(job, _JOB_KEYS)
    _check_model(job.model.name)
    if job.output.positions and job.model.name == "ergm":
        raise ValueError("output.positions: ergm gives nodes no position or block. Use latent_space or block_model")
    _check_validation(job)
    _check_scored(job)
    baselines = ("constant", *get_args(LinkBaseline))
    for at, each in requirements.items():
        if each.target:
            raise ValueError(f"gate.require[{at}].target: a job with task: links has no target. Remove it")
        if each.over not in (None, *baselines):
            raise ValueError(f"gate.require[{at}].over: the baselines of links are {', '.join(baselines)}")


def _check_model(name: str) -> None:
    own = [key for key, kind in MODELS.items() if key == "auto" or kind.task == "links"]
    if name not in own:
        raise ValueError(f"model: {name} predicts a column of the nodes. For links choose from: {', '.join(own)}")


def _check_validation(job: "Job") -> None:
    validation = job.validation
    if validation.bootstrap not in ("community", "iid"):
        raise ValueError(f"validation.bootstrap: {validation.bootstrap} is not for a job with task: links. Remove it")
    scheme = validation.folds.scheme if isinstance(validation.folds, Folds) else "auto"
    if scheme not in ("auto", "random", "forward"):
        raise ValueError(f"validation.folds: links are hidden at random or forward, and not by the scheme {scheme}")
    if scheme == "forward" and isinstance(job.score, Scored) and job.score.least_expected:
        raise ValueError("validation.folds: least_expected judges links of every age, so hide them at random")
    if scheme == "forward" and not (job.edges and job.edges.time):
        raise ValueError(
            "validation.folds: forward hides the latest links. Name the column that dates them in edges.time"
        )


def _refuse(section: BaseModel, remedies: dict[str, str]) -> None:
    for key, remedy in remedies.items():
        if _is_set(section, key):
            raise ValueError(f"{key}: is not for a job with task: links. {remedy}")


def _is_set(section: BaseModel, key: str) -> bool:
    """Go by the value, since a job that was saved spells out every default."""
    *path, name = key.split(".")
    if not (owner := reduce(getattr, path, section)):
        return False
    field = type(owner).model_fields[name]
    return bool(getattr(owner, name) != (() if field.is_required() else field.get_default(call_default_factory=True)))


def _check_edges(spec: "DataSpec") -> None:
    if spec.edges is None:
        raise ValueError("edges: is required. It has the links to predict")
    if not isinstance(spec.edges.directed, bool):
        raise ValueError(
            "edges.directed: for the links to predict it is true or false. To reverse them, swap src and dst"
        )
    if spec.score == "all":
        raise ValueError("score: all pairs are too many. Write {top: 10} or {least_expected: 100}, or give candidates")


def _check_covariates(spec: "DataSpec") -> None:
    from_nodes = ["features"] if spec.features else []
    for key, relation in spec.all_relations().values():
        from_nodes += [key] if isinstance(relation, Same | Nearby | Previous) else []
        if len(relation.candidates()) > 1:
            raise ValueError(f"{key}: a job with task: links does not choose among options. Make a relation of each")
        if relation.strength != 1:
            raise ValueError(f"{key}.strength: a covariate of pairs gets its own coefficient. Remove it")
    if from_nodes and not spec.nodes.is_given:
        raise ValueError(f"{from_nodes[0]}: reads columns of the nodes. Name their source in nodes")
    for key, source in _covariate_sources(spec):
        if spec.edges and source.reads_same_as(spec.edges):
            raise ValueError(
                f"{key}: reads the links to predict, so it would carry hidden links into validation. "
                "Use another source, or sql that selects other rows"
            )


def _covariate_sources(spec: "DataSpec") -> Iterator[tuple[str, Source]]:
    return ((key, source) for key, source in spec.sources().items() if key.startswith(("relations.", "tables.")))


def _check_scored(job: "Job") -> None:
    if job.candidates and isinstance(job.score, Scored):
        raise ValueError("score: the candidates are what is scored. Remove one of the two")
    if job.output.keep and not job.candidates:
        raise ValueError("output.keep: for links it copies columns of the candidates, and there are none. Remove it")
    if job.output.min_probability and isinstance(job.score, Scored) and job.score.least_expected:
        raise ValueError("output.min_probability: would leave out the very links that are least expected. Remove it")
