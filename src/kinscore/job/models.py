"""The models that a job may name, and their options."""

from collections.abc import Mapping
from math import prod
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from kinscore.ergm_terms import ARGUMENTS, parse_terms
from kinscore.job.candidates import OneOrMore, check_count, listed
from kinscore.job.fields import Integer, Number, Section, Text, is_template
from kinscore.job.targets import TaskName
from kinscore.warehouse.names import suggest


class ModelKind(NamedTuple):
    """:param choices: the values of those options for which they differ by model."""

    task: TaskName | None
    options: tuple[str, ...]
    choices: Mapping[str, tuple[str, ...]] = {}
    is_temporal: bool = False


_NETWORK = ("penalty", "normalisation")
_ESTIMATORS = {"estimator": ("ml", "gmm", "bayes")}
_OF_AR_ERROR = {"estimator": ("cochrane_orcutt", "durbin", "hildreth_lu", "ml", "bayes")}


MODELS = {
    "auto": ModelKind(None, ()),
    "linear": ModelKind(None, ("penalty",)),
    "boosting": ModelKind(None, ()),
    "lag": ModelKind("regression", (*_NETWORK, "estimator"), _ESTIMATORS),
    "error": ModelKind(
        "regression", (*_NETWORK, "estimator", "learner"), _ESTIMATORS | {"learner": ("linear", "boosting")}
    ),
    "combined": ModelKind("regression", (*_NETWORK, "estimator"), _ESTIMATORS),
    "durbin": ModelKind("regression", (*_NETWORK, "estimator", "lagged"), _ESTIMATORS),
    "slx": ModelKind("regression", (*_NETWORK, "estimator", "lagged"), _ESTIMATORS),
    "ar_error": ModelKind("regression", ("estimator",), _OF_AR_ERROR, is_temporal=True),
    "ar_lag": ModelKind("regression", ("estimator", "bias_correction"), {"estimator": ("ols", "iv")}, is_temporal=True),
    "arch": ModelKind("regression", ("order", "lagged_response"), is_temporal=True),
    "ising": ModelKind(
        "classification",
        ("penalty", "learner", "effect", "inference"),
        {"inference": ("mean_field", "gibbs"), "learner": ("linear", "boosting", "network")},
    ),
    "dependency_network": ModelKind(None, ("learner", "inference", "joint"), {"inference": ("iterative", "gibbs")}),
    "neighbour_vote": ModelKind(None, ("joint",)),
    "markov_network": ModelKind("classification", ("penalty", "joint", "templates")),
    "bayesian_network": ModelKind("classification", ("penalty", "joint")),
    "clustering_tree": ModelKind(None, ("alpha", "measure", "significance", "min_leaf", "depth")),
    "probability_tree": ModelKind(None, ("correction", "neighbour_labels", "significance", "min_leaf", "depth")),
    "latent_space": ModelKind(
        "links",
        ("geometry", "dimensions", "effects", "likelihood", "estimator", "controls", "draws"),
        {"estimator": ("variational", "bayes")},
    ),
    "ergm": ModelKind("links", ("terms", "estimator"), {"estimator": ("mple", "mcmc")}),
    "block_model": ModelKind("links", ("blocks", "degree_corrected", "missed_rate", "false_rate")),
}


class TemplateSpec(Section):
    """A Markov network's cliques: a relation's links, or those whose ends differ in the feature ``across``."""

    relation: Text
    across: Text | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"relation": value}


class BaggingSpec(Section):
    """The pseudosamples that a model is fitted to, written ``subgraph`` or ``{method: iid, members: 25}``."""

    method: Literal["subgraph", "iid"] = "subgraph"
    members: Annotated[Integer, Field(ge=1, le=1000)] = 25

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {} if value is True else {"method": value}


class ModelSpec(Section):
    """A model's name and options, written ``lag`` or ``{name: lag, penalty: 0}``."""

    name: Text = "auto"
    penalty: Annotated[Number, Field(ge=0)] | None = None
    estimator: Text | None = None
    normalisation: OneOrMore[Literal["row", "symmetric", "none"]] | None = None
    lagged: Annotated[list[Text], Field(min_length=1)] | None = None
    bias_correction: bool | None = None
    order: Annotated[Integer, Field(ge=1, le=50)] | None = None
    lagged_response: bool | None = None
    learner: Literal["linear", "boosting", "network", "probability_tree"] | None = None
    effect: Literal["single", "matrix"] | None = None
    inference: Text | None = None
    joint: bool | None = None
    alpha: OneOrMore[Annotated[Number, Field(ge=0, le=1)]] | None = None
    measure: OneOrMore[Literal["moran", "geary", "relational", "connectivity"]] | None = None
    significance: OneOrMore[Annotated[Number, Field(gt=0, le=1)]] | None = None
    min_leaf: Annotated[Integer, Field(ge=1)] | None = None
    depth: Annotated[Integer, Field(ge=1, le=100)] | None = None
    correction: bool | None = None
    neighbour_labels: bool | None = None
    geometry: Literal["distance", "projection"] | None = None
    dimensions: Annotated[Integer, Field(ge=1, le=32)] | None = None
    effects: bool | None = None
    likelihood: Literal["exact", "case_control"] | None = None
    controls: Annotated[Number, Field(ge=1, le=1_000_000)] | None = None
    draws: Annotated[Integer, Field(ge=20, le=10_000)] | None = None
    terms: list[Text | dict[Text, Any]] | None = None
    blocks: Annotated[Integer, Field(ge=1, le=64)] | None = None
    degree_corrected: bool | None = None
    missed_rate: Annotated[Number, Field(ge=0, lt=1)] | None = None
    false_rate: Annotated[Number, Field(ge=0, lt=1)] | None = None
    bagging: BaggingSpec | None = None
    templates: Annotated[list[TemplateSpec], Field(min_length=1)] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        keys = dict(value) if isinstance(value, Mapping) else {"name": value}
        if keys.get("name") == "bagging":
            if "model" not in keys:
                raise ValueError("bagging needs a model to bag, as in {name: probability_tree, bagging: subgraph}")
            del keys["name"]
            return {**cls.expand(keys.pop("model")), "bagging": keys}
        return keys | {"bagging": None} if keys.get("bagging") is False else keys

    @property
    def options(self) -> dict[str, Any]:
        """The options that were given. The model has its own defaults for the rest."""
        return self.model_dump(exclude={"name"}, exclude_none=True)

    @property
    def task(self) -> TaskName | None:
        return MODELS[self.name].task

    @property
    def is_temporal(self) -> bool:
        return MODELS[self.name].is_temporal

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in MODELS:
            raise ValueError(f'unknown model "{name}". {suggest(name, MODELS)}')
        return name

    @field_validator("terms", mode="before")
    @classmethod
    def _known_terms(cls, terms: Any) -> Any:
        if isinstance(terms, list | tuple):
            for name in (name for term in terms for name in (term if isinstance(term, Mapping) else [term])):
                if str(name) not in ARGUMENTS and not is_template(name):
                    raise ValueError(f'unknown term "{name}". {suggest(str(name), ARGUMENTS)}')
            if not is_template(" ".join(map(str, terms))):
                parse_terms(terms)
        return terms

    @field_validator("templates")
    @classmethod
    def _distinct(cls, templates: list[TemplateSpec] | None) -> list[TemplateSpec] | None:
        if templates and len(set(templates)) < len(templates):
            raise ValueError("lists a template twice")
        return templates

    @model_validator(mode="after")
    def _own_options(self) -> Self:
        if self.bagging and self.is_temporal:
            raise ValueError(f"{self.name} cannot be bagged, as its intervals rest on one fit's errors. Remove bagging")
        for option in self.options:
            if option not in (*MODELS[self.name].options, "bagging"):
                owners = ", ".join(name for name, kind in MODELS.items() if option in kind.options)
                raise ValueError(f'{self.name} has no option "{option}", which is for: {owners}')
        return self

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.penalty is not None and self.learner not in (None, "linear"):
            raise ValueError(f"penalty is for the linear learner, and {self.learner} sets its own. Remove it")
        if self.penalty and self.estimator == "gmm":
            raise ValueError("gmm takes no penalty. Remove it, or use estimator: ml")
        if self.bias_correction is True and self.estimator == "iv":
            raise ValueError("bias_correction is for least squares, and not for iv. Remove one of them")
        if sum(rate for rate in (self.missed_rate, self.false_rate) if rate and not is_template(rate)) >= 1:
            raise ValueError("missed_rate and false_rate must sum to less than 1, or a report is no sign of a link")
        if self.likelihood == "case_control" and self.estimator == "bayes":
            raise ValueError("estimator: bayes draws under the exact likelihood. Remove likelihood")
        if self.controls and (self.likelihood == "exact" or self.estimator == "bayes"):
            raise ValueError("controls is for the case-control likelihood, and this one is exact. Remove it")
        if self.draws and self.name == "latent_space" and self.estimator in (None, "variational"):
            raise ValueError("draws is for estimator: bayes. Add that, or remove it")
        return self

    @model_validator(mode="after")
    def _known_choices(self) -> Self:
        check_count(prod(len(listed(value)) for value in self.options.values()))
        for option, choices in MODELS[self.name].choices.items():
            if (value := getattr(self, option)) not in (None, *choices) and not is_template(value):
                raise ValueError(f'{self.name} has no {option} "{value}". Choose from: {", ".join(choices)}')
        return self
