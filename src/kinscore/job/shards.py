"""Scoring a graph in parts, and what cannot be done that way."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from kinscore.errors import DataError
from kinscore.job.candidates import listed
from kinscore.job.fields import Integer, Section
from kinscore.job.relations import Edges, Nearby, Previous, Through

if TYPE_CHECKING:
    from kinscore.job.job import Job

MAX_SHARDS = 1000
# Any worker holds this many, and a fit on fewer would lose accuracy for nothing.
_LEAST_SAMPLE = 100_000
NOT_FOR_LABEL_SETS = "a target that is a list of labels"

_Nodes = Annotated[Integer, Field(ge=100, lt=2**31)]
_Halo = Annotated[
    Annotated[Literal["auto"], Tag("<word>")] | Annotated[Integer, Field(ge=1, le=100), Tag("<hops>")],
    Discriminator(lambda value: "<word>" if isinstance(value, str) and not value.isdigit() else "<hops>"),
]


class Shards(Section):
    """Either a ``count``, which may stand for the whole section, or the most ``nodes`` that a shard scores."""

    count: Annotated[Integer, Field(ge=1, le=MAX_SHARDS)] | None = None
    nodes: _Nodes | None = None
    halo: _Halo = "auto"
    sample: _Nodes | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"count": value}

    def count_for(self, nodes: int) -> int:
        count = min(self.count or -(-nodes // (self.nodes or 1)), nodes)
        if count > MAX_SHARDS:
            raise DataError(f"shards.nodes: that makes {count:,} shards, over the limit of {MAX_SHARDS:,}. Raise it.")
        return count

    def sample_for(self, nodes: int) -> int:
        return min(nodes, self.sample or max(_LEAST_SAMPLE, -(-nodes // self.count_for(nodes))))

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.count is None) == (self.nodes is None):
            raise ValueError("give exactly one of count, the number of shards, and nodes, the size of each")
        return self


def check_sharded(job: "Job") -> None:
    for what, remedy in _obstacles(job) if job.shards else ():
        raise ValueError(f"shards: does not go with {what}. {remedy}, or remove shards")


def _obstacles(job: "Job") -> Iterator[tuple[str, str]]:
    if job.is_links:
        yield "task: links", "Filter the graph down to one worker's size"
    if job.partition_by:
        yield "partition_by", "Remove that"
    if job.nodes.time:
        yield "a panel (nodes.time)", "Select one period in the source query"
    if job.settled_task == "multilabel":
        yield NOT_FOR_LABEL_SETS, "Make a target of each label"
    if job.output.local:
        yield "output.local, which compares each row with the whole graph", "Remove that"
    if job.model.name == "bayesian_network":
        yield "model: bayesian_network, since the links that a halo cuts may close a cycle", "Use markov_network"
    if "none" in listed(job.model.options.get("normalisation")):
        yield "normalisation: none, whose scale is that of the whole graph", "Normalise by row"
    for name, table in job.tables.items():
        if table.through:
            yield f"tables.{name}.through", "Join the two tables in a source query"
    for key, relation in job.all_relations().values():
        options = list(relation.candidates().values())
        if len(options) > 1:
            yield f"the list of candidates in {key}", "Choose one on a part of the graph"
        if isinstance(relation, Previous):
            yield f"{key}.previous", "List those links in a source query"
        if isinstance(relation, Through) and relation.then:
            yield f"{key}.then", "Join the chain in a source query"
        if isinstance(relation, Edges | Nearby) and (options[0]["hops"] > 1 or options[0].get("equivalent")):
            yield f"hops or equivalent in {key}", "List those links in a source query"
