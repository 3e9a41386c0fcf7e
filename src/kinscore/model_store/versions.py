"""What the store keeps about a model, and about a change of model. Times are ISO 8601 text, in UTC."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from kinscore.monitoring import Profile, Standing
from kinscore.stored import stored
from kinscore.validation import Scorer

Outcome: TypeAlias = Literal["passed", "rejected", "refused", "rolled_back"]


@stored("version")
@dataclass(frozen=True)
class Version:
    """A trained model, known by its ``model_id``.

    :param outcome: it passed; or it was rejected as worse than the promoted model, refused by the gate, or rolled back.
    :param meaning: the keys of its job that say what its scores mean.
    :param counts: what its training run loaded.
    """

    model_id: str
    model: str
    run_id: str
    as_of: str
    stored_at: str
    outcome: Outcome
    reasons: list[str]
    meaning: dict[str, Any]
    counts: dict[str, int]


@stored("reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """What later runs compare themselves with, by part. A segment that is not here has no fit to score with.

    :param carried: the earlier fits that stand in for those of segments that were withheld, or were worse.
    """

    profiles: dict[str, Profile]
    standings: dict[str, Standing]
    carried: dict[str, Scorer] = field(default_factory=dict)


@stored("move")
@dataclass(frozen=True)
class Move:
    """From the ``as_of`` in ``since`` on, runs score with this model, unless a later move says otherwise."""

    action: Literal["promote", "rollback"]
    model_id: str
    since: str
    by: str
