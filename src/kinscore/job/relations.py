"""The kinds of link that a job may describe."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from kinscore.job.candidates import Learnable, OneOrMore, Options, idle_with_hops, listed
from kinscore.job.data import Source
from kinscore.job.durations import Duration
from kinscore.job.fields import Integer, Number, Section, Text, as_text, first_repeat

_Positive = Annotated[Number, Field(gt=0)]
_Strength = Annotated[Number, Field(ge=1e-6, le=1e6)]
_Count = Annotated[Integer, Field(ge=1, lt=2**31)]
_Hops = Annotated[Integer, Field(ge=1, le=100)]
_Decay = Annotated[Number, Field(gt=0, le=1)]
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "1", "0")
_Direction = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[Literal["reversed"], Tag("<word>")],
    Discriminator(lambda value: "<switch>" if str(value).lower() in _SWITCHES else "<word>"),
]


def is_networkx(value: Any) -> bool:
    return hasattr(type(value), "is_multigraph")


def is_sparse_matrix(value: Any) -> bool:
    return hasattr(type(value), "tocoo")


def _ignored(value: Any) -> str:
    if value is None:
        raise ValueError("NULL is always ignored. If you mean the word, put it in quotes")
    if isinstance(value, bool):
        return str(value).lower()
    # Blank text is no name, but it is a common placeholder.
    return value if isinstance(value, str) and not value.strip() else as_text(value)


_Ignore = tuple[Annotated[str, BeforeValidator(_ignored, json_schema_input_type=str | bool)], ...]


def _check_dated(time: str | None, **durations: str | None) -> None:
    for key, duration in durations.items():
        if duration and not time:
            raise ValueError(f"{key} needs time, the column that dates each row")


class PairSource(Source):
    """A row for each pair of ids."""

    src: Text = "src"
    dst: Text = "dst"
    unknown_ids: Literal["error", "drop", "keep"] = "error"
    time: Text | None = None
    window: Duration | None = None

    @model_validator(mode="after")
    def _sound_columns(self) -> Self:
        roles: list[str] = [role for role in ("src", "dst", "weight", "time") if role in type(self).model_fields]
        roles += [role for role in ("value", "round") if getattr(self, role, None)]
        # A report's date may also be what tells the reports apart.
        for apart in "time", "round":
            if name := first_repeat(filter(None, (getattr(self, role) for role in roles if role != apart))):
                raise ValueError(
                    f'{", ".join(roles[:-1])} and {roles[-1]} must be different columns, but "{name}" is named twice'
                )
        _check_dated(self.time, window=self.window, half_life=getattr(self, "half_life", None))
        return self


class Edges(PairSource, Learnable):
    """A row for each link. With ``directed``, a row means that ``src`` depends on ``dst``.

    In the library ``table`` may also be a networkx graph or a SciPy sparse matrix.
    """

    OPTIONS = ("directed", "hops", "exactly", "decay", "equivalent", "similarity")

    weight: Text | None = None
    value: Text | None = None
    round: Text | None = None
    crossing: Literal["error", "drop"] = "error"
    directed: OneOrMore[_Direction] = False
    half_life: Duration | None = None
    hops: OneOrMore[_Hops] = 1
    exactly: OneOrMore[bool] = False
    decay: OneOrMore[_Decay] | None = None
    equivalent: OneOrMore[_Count] | None = None
    similarity: OneOrMore[Literal["jaccard", "cosine"]] | None = None
    strength: _Strength = 1.0

    def _idle(self, options: Options) -> dict[str, str]:
        if options["equivalent"]:
            return dict.fromkeys(("hops", "exactly", "decay"), "equivalent takes no hops. Make a relation of each")
        return idle_with_hops(options) | {"similarity": "similarity needs equivalent, a number of neighbours"}

    @classmethod
    def _is_data(cls, value: Any) -> bool:
        return super()._is_data(value) or is_networkx(value) or is_sparse_matrix(value)


class Same(Learnable):
    """Links the nodes that have the same value in one of their columns."""

    same: Text
    ignore: _Ignore = ()
    strength: _Strength = 1.0

    @property
    def node_columns(self) -> tuple[str, ...]:
        return (self.same,)


class _Hop(Section):
    """A table that leads to the values of its column ``via``."""

    through: Source
    via: Text
    ignore: _Ignore = ()
    time: Text | None = None
    window: Duration | None = None
    then: "Then | None" = None

    @model_validator(mode="after")
    def _dated(self) -> Self:
        _check_dated(self.time, window=self.window)
        return self


class Then(_Hop):
    """The next table of a chain, whose column ``key`` holds the values that the chain has reached."""

    key: Text


class Through(_Hop, Learnable):
    """Links the nodes that reach the same value through another table, whose column ``node`` holds their ids."""

    node: Text
    strength: _Strength = 1.0

    def hops(self, key: str) -> dict[str, "Through | Then"]:
        """Return the chain's tables in order, by their keys in the job."""
        hops: dict[str, Through | Then] = {}
        hop: Through | Then | None = self
        while hop:
            hops[key], key, hop = hop, f"{key}.then", hop.then
        return hops


class Nearby(Learnable):
    """Links a node to its ``nearest`` others, to all ``within`` a distance, or to the nearest of those."""

    OPTIONS = ("nearest", "within", "kernel", "bandwidth", "directed", "hops", "exactly", "decay")

    nearest: OneOrMore[_Count] | None = None
    within: OneOrMore[_Positive] | None = None
    coordinates: tuple[Text, ...] | None = None
    longitude: Text | None = None
    latitude: Text | None = None
    kernel: OneOrMore[Literal["binary", "linear", "bisquare", "gaussian", "inverse_distance"]] = "binary"
    bandwidth: OneOrMore[_Positive] | None = None
    directed: OneOrMore[bool] | None = None
    hops: OneOrMore[_Hops] = 1
    exactly: OneOrMore[bool] = False
    decay: OneOrMore[_Decay] | None = None
    strength: _Strength = 1.0

    @property
    def node_columns(self) -> tuple[str, ...]:
        return self.coordinates or tuple(filter(None, [self.longitude, self.latitude]))

    def _idle(self, options: Options) -> dict[str, str]:
        reason = f"the {options['kernel']} kernel has no bandwidth. Use linear, bisquare or gaussian"
        is_fixed = options["kernel"] in ("binary", "inverse_distance")
        return idle_with_hops(options) | ({"bandwidth": reason} if is_fixed else {})

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.nearest is None and self.within is None:
            raise ValueError("give nearest, a number of neighbours, or within, a distance")
        if len(self.node_columns) < 2 or (self.coordinates is not None and (self.longitude or self.latitude)):
            raise ValueError("give either coordinates: [x, y], or longitude and latitude")
        if name := first_repeat(self.node_columns):
            raise ValueError(f'the coordinates must be different columns, but "{name}" is named twice')
        if any(listed(self.directed)) and self.nearest is None:
            raise ValueError("directed is for nearest, as links within a distance run both ways. Remove it")
        return self


class Previous(Learnable):
    """Links a row to the ones before it in time: those of its id in a panel, or else of its ``entity``."""

    OPTIONS = ("previous", "decay")

    previous: OneOrMore[_Count]
    decay: OneOrMore[_Decay] | None = None
    order: Text | None = None
    entity: Text | None = None
    strength: _Strength = 1.0

    @property
    def node_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.order, self.entity]))

    def _idle(self, options: Options) -> dict[str, str]:
        return {"decay": "decay needs previous of 2 or more"} if options["previous"] == 1 else {}


RelationSpec: TypeAlias = Edges | Same | Through | Nearby | Previous

_KIND_OF_KEY = {"same": "Same"} | dict.fromkeys(("through", "via", "node", "then"), "Through")
_KIND_OF_KEY |= dict.fromkeys(("nearest", "within", "coordinates", "longitude", "latitude"), "Nearby")
_KIND_OF_KEY |= dict.fromkeys(("previous", "order", "entity"), "Previous")


def _kind(value: Any) -> str:
    """Tell the kind by its keys, even misspelt ones, so that the error suggests a key of the kind that was meant."""
    if isinstance(value, Same | Through | Nearby | Previous):
        return f"<{type(value).__name__}>"
    is_mapping = isinstance(value, Mapping) and not is_sparse_matrix(value)
    keys = [str(key) for key in value if key not in Edges.model_fields] if is_mapping else []
    known = [key for key in keys if key in _KIND_OF_KEY] or [
        match for key in keys for match in difflib.get_close_matches(key, [*_KIND_OF_KEY, *Edges.model_fields], n=1)
    ]
    return f"<{_KIND_OF_KEY.get(known[0], 'Edges') if known else 'Edges'}>"


AnyRelation = Annotated[
    Annotated[Edges, Tag("<Edges>")]
    | Annotated[Same, Tag("<Same>")]
    | Annotated[Through, Tag("<Through>")]
    | Annotated[Nearby, Tag("<Nearby>")]
    | Annotated[Previous, Tag("<Previous>")],
    Discriminator(_kind),
]
